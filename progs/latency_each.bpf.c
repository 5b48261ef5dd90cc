/* `latency PATTERN` */
#define EACH_FUNCTION
#include "latency.h"
