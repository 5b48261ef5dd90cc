/* Numbering the outputs that can do without the kernel's id, task and time: see stamp_abi.h. */
#pragma once

#include "script/state.h"

/* Before loading. Sets output->stamp, from 1, and tells the calls. Others keep 0. */
void stamps_assign(const script_list *scripts);
