/* The options of the commands that read a recording. */
#pragma once

#include <argp.h>

extern const struct argp recording_argp; /* struct reader_options: -i, --force */
