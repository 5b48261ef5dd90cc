/*
 * For a sample's id and task the kernel makes some ten function calls. Where the tool gives an
 * output call a stamp, the program sends one word before the payload in their place: the result of
 * bpf_get_current_pid_tgid(), with the stamp in the bits that no pid reaches. Compiled objects
 * depend on this.
 */
#pragma once

#define BTL_STAMP_SHIFT 54
#define BTL_MAX_STAMP 1023
