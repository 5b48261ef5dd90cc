/* Small macros that the other headers share. */
#pragma once

/*
 * Keeps a constant in the object for the tool to read, even if no program uses it. Not for the top
 * level of these headers: clang mistakes a section that a precompiled header has initialized.
 */
#define BTL_NOTE __attribute__((section(".rodata.btl"), used))

/* The values of __builtin_classify_type(). An array counts as a pointer. */
#define btl_is_pointer(value) (__builtin_classify_type(value) == 5)
#define btl_is_struct(value) (__builtin_classify_type(value) == 12)

/* An lvalue of any type, for use where it is not evaluated. */
#define btl_some(type) (*(typeof(type) *)0)

#define btl_lesser(a, b) ((a) < (b) ? (a) : (b))

typedef __u64 btl_word __attribute__((may_alias));
