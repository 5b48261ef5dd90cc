#define NAME in_plugin_b
#include "plugin.h"
