/* A script's options: its PARAMs and other const volatile globals, which --set changes. */
#pragma once

#include "script/state.h"

/* Applies each NAME=VALUE to every script that has the option. At least one must have it. */
int settings_apply(const script_list *scripts, const string_list *settings, struct error *err);

/* For --help: a line for each option, with its type and its value. Nothing if there are none. */
void settings_describe(const struct script *script, struct out *out);

/* The current values, on one line: "a=1 b=false". */
void settings_in_force(const struct script *script, struct out *out);
