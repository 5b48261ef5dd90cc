/* How staller gives orders to a script: lseek(STALLER_FD, VALUE, ORDER). */
#pragma once

#define STALLER_FD (-77)

enum {
	STALLER_EMIT = 7001,
	STALLER_SPAN,
	STALLER_CALL
};
