/* `latency`: one histogram for all calls. */
#include "latency.h"
