# `make` builds build/bpftrace-lite. The other jobs live in mk/, a file each.

VERSION := 0.1.0
BUILD ?= build
CLANG ?= clang
PKG_CONFIG ?= pkg-config
PROTOC ?= protoc
CFLAGS ?= -O2 -g
CCACHE := $(shell command -v ccache)

# For a make inside this one: on every CPU, unless the user gave -j.
SUBMAKE = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

# No test or benchmark may ask the user's servers for debug files.
unexport DEBUGINFOD_URLS

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:

include mk/tool.mk
include $(filter-out mk/tool.mk,$(sort $(wildcard mk/*.mk)))

.PHONY: all clean
all: $(TOOL)

clean:
	rm -rf $(BUILD)
