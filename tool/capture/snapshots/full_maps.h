/* Full hashes whose losses nobody has counted. */
#pragma once

#include "script/script.h"

struct order;

/*
 * An object that was compiled elsewhere does not count its failed updates, and an LRU hash makes
 * room without failing. Names each such map that is full, and adds a loss of unknown size.
 */
void full_maps_report(const script_list *scripts, u64 time, struct order *order);
