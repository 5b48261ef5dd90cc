/* `latency PATTERN --per process` */
#define EACH_FUNCTION
#define PER_PROCESS
#include "latency.h"
