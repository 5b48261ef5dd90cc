/* `latency PATTERN --per comm` */
#define EACH_FUNCTION
#define PER_COMM
#include "latency.h"
