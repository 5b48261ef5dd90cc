/*
 * The names by which the tool finds things in a compiled script. Compiled objects depend on them,
 * so none may change. The header's declarations are either made from these macros or checked
 * against them with BTL_DECLARED(), and the tool spells them with BTL_STRING().
 */
#pragma once

#define BTL_STRING(name) BTL_STRING_EXPANDED(name)
#define BTL_STRING_EXPANDED(name) #name

/* Fails to compile unless the variable, type or member exists. */
#define BTL_DECLARED(name) _Static_assert(sizeof(name), "")

/* Every name below starts with this, and so do the tool's own programs and maps. */
#define BTL_PREFIX "btl_"

/* Maps. */
#define BTL_CONTROL_MAP btl_control
#define BTL_COOKIES_MAP btl_cookies
#define BTL_COPIES_MAP btl_copies
#define BTL_COPY_ADVICE_MAP btl_copy_advice
#define BTL_COPY_ROOMS_MAP btl_copy_rooms
#define BTL_DIRECT_MAP btl_direct_cells
#define BTL_FAILURES_MAP btl_failures
#define BTL_OUTPUT_MAP btl_output
#define BTL_SCRATCH_MAP btl_scratch
#define BTL_WRITERS_MAP btl_writers
#define BTL_STACK_TABLE_MAP btl_stacks
#define BTL_SPARE_STACKS_MAP btl_spare_stacks
#define BTL_STACK_SCRATCH_MAP btl_stack_scratch
#define BTL_STACKS_MAP(tier) btl_stacks_##tier /* in objects of ABI version 1 */

/* An aggregate or stopwatch. With an empty argument these give the prefix. */
#define BTL_AGGREGATE_STATE(name) btl_aggregate_##name
#define BTL_CELLS_MAP(name) btl_cells_##name
#define BTL_DIRECT(name) btl_direct_of_##name
#define BTL_HOT_MAP(name) btl_hot_##name
#define BTL_SYMBOL_WORDS(name) btl_symbols_##name

/* Constants that the tool reads. For all but the first, only their presence matters. */
#define BTL_VERSION_CONSTANT btl_abi_version
#define BTL_CALLS_DUMP_CONSTANT btl_dump.btl_is_called
#define BTL_USES_HEADER_CONSTANT btl_uses_header
#define BTL_UNFILTERED_CONSTANT btl_unfiltered

/* Constants that the tool sets before loading. */
#define BTL_SEES_EVERYONE_CONSTANT btl_sees_everyone
#define BTL_COPIES_STACKS_CONSTANT btl_copies_stacks
#define BTL_CPU_SLOTS_CONSTANT btl_cpu_slots
#define BTL_SLOT_SIZE_CONSTANT btl_slot_size
#define BTL_STACK_DEPTH_CONSTANT btl_stack_depth
#define BTL_STACK_SLOTS_CONSTANT btl_stack_slots

/* Static variables that describe an output call: see output_call.h and plain.h. */
#define BTL_CALL btl_site
#define BTL_CALL_TYPE(number) btl_type_##number

/* Members that mark their struct as a string, as an event's fields within a span, or as a stack. */
#define BTL_STRING_MEMBER btl_text
#define BTL_FIELDS_MEMBER btl_fields
#define BTL_STACK_MEMBER btl_address_space

/* Typedefs that say how a value is shown. */
#define BTL_HEX_TYPE btl_hex_t
#define BTL_DURATION_TYPE btl_duration_t
#define BTL_BYTES_TYPE btl_bytes_t
#define BTL_ERRNO_TYPE btl_errno_t
#define BTL_SYMBOL_TYPE btl_symbol_t
#define BTL_IPV4_TYPE btl_address_v4_t
#define BTL_IPV6_TYPE btl_address_v6_t
#define BTL_PORT_TYPE btl_port_t
#define BTL_SUBJECT_TYPE btl_subject_t
#define BTL_HANDOFF_TYPE btl_handoff_t
#define BTL_SYSCALL_TYPE btl_syscall_t
#define BTL_SIGNAL_TYPE btl_signal_t
#define BTL_PROBE_TYPE btl_probe_t
