/* The third argument of seeker's calls, by which a script knows them. */
#pragma once

#define SEEKER_MARK 0x5eec
