/* `latency --per comm` */
#define PER_COMM
#include "latency.h"
