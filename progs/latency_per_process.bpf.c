/* `latency --per process` */
#define PER_PROCESS
#include "latency.h"
