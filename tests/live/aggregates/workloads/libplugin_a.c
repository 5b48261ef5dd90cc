#define NAME in_plugin_a
#include "plugin.h"
