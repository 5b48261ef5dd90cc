#include "probes/arguments/conventions.h"

#include "probes/dwarf/places.h"

#define SMALL_STRUCT_MAX 16 /* two registers */
#define FLOAT_REGISTERS 8
#define ARM64_REGISTERS 8
#define ARM64_FLOATS_IN_STRUCT_MAX 4
#define GO_ARM64_REGISTERS 16

static const u8 system_v_registers[] = { X86_DI, X86_SI, X86_DX, X86_CX, X86_R8, X86_R9 };
static const u8 microsoft_registers[] = { X86_CX, X86_DX, X86_R8, X86_R9 };
static const u8 x86_result_registers[] = { X86_AX, X86_DX };
static const u8 go_registers[] = { X86_AX, X86_BX, X86_CX,  X86_DI, X86_SI,
				   X86_R8, X86_R9, X86_R10, X86_R11 };

/* What a convention has used up so far. */
struct placing {
	enum convention convention;
	u16 machine;
	const u8 *registers; /* NULL on arm64, where they are in order */
	u32 register_count;
	u32 integers, floats;
	u64 stack;
	bool is_lost; /* after a parameter that we could not place */
	struct words *words;
	u32 parameter;
	bool is_hidden;
};

u8 native_argument_register(u32 number)
{
	if (NATIVE_IP == ARM64_PC)
		return number < ARM64_REGISTERS ? ARM64_X0 + number : 0;
	return number < ARRAY_SIZE(system_v_registers) ? system_v_registers[number] : 0;
}

u8 go_register(u16 machine, u32 number)
{
	if (machine == EM_AARCH64)
		return number < GO_ARM64_REGISTERS ? ARM64_X0 + number : 0;
	return number < ARRAY_SIZE(go_registers) ? go_registers[number] : 0;
}

static u32 word_size(const struct placing *placing)
{
	return placing->machine == EM_386 ? sizeof(u32) : sizeof(u64);
}

static struct location next_register(struct placing *placing)
{
	const u32 number = placing->integers++;

	return location_in(placing->registers ? placing->registers[number] : ARM64_X0 + number);
}

/* Returns the offset of the room that it takes. */
static u64 take_stack(struct placing *placing, u64 size, u32 alignment)
{
	const u64 offset = ROUND_UP(placing->stack, alignment);

	placing->stack = offset + size;
	return offset;
}

static struct location on_stack(const struct placing *placing, u64 offset)
{
	return stack_arguments(placing->machine, (s64)offset);
}

static void add_word(struct placing *placing, struct location location,
		     const struct scalar_member *part, bool is_typed)
{
	location.size = MIN(part->size, sizeof(u64));
	location.flags |= part->is_signed && part->size < sizeof(u64) ? LOCATION_SIGNED : 0;
	if (!placing->is_hidden)
		words_add(placing->words,
			  (struct word){
				  .location = placing->is_lost ? (struct location){} : location,
				  .parameter = placing->parameter,
				  .offset = part->offset,
				  .is_typed = is_typed,
				  .is_pointer = part->is_pointer,
				  .is_signed = part->is_signed,
			  });
}

/* The word at `offset` of a parameter. If it holds just one scalar, it has that type. */
static struct scalar_member chunk_of(const struct shape *shape, u32 offset, u32 size,
				     bool *has_integer)
{
	struct scalar_member chunk = { .offset = offset, .size = MIN(size, shape->size - offset) };
	const struct scalar_member *only = NULL;
	u32 count = 0;

	*has_integer = shape->count > SCALARS_MAX;
	for (u32 i = 0; i < MIN(shape->count, SCALARS_MAX); i++) {
		const struct scalar_member *scalar = &shape->scalars[i];

		if (scalar->offset >= offset + size || scalar->offset + scalar->size <= offset)
			continue;
		*has_integer |= !scalar->is_float;
		only = scalar;
		count++;
	}
	if (count != 1 || only->offset != offset || only->size > size)
		return chunk;
	/* We take a bit-field for its first byte. */
	return only->size == 1 && shape->size > 1 ? chunk : *only;
}

static void place_word(struct placing *placing, const struct scalar_member *part, bool is_typed)
{
	const u32 size = word_size(placing);

	add_word(placing,
		 placing->integers < placing->register_count ?
			 next_register(placing) :
			 on_stack(placing, take_stack(placing, size, size)),
		 part, is_typed);
}

static void place_address(struct placing *placing)
{
	const u32 before = placing->words->count;

	place_word(placing,
		   &(struct scalar_member){ .size = word_size(placing), .is_pointer = true }, true);
	if (placing->words->count > before)
		placing->words->items[before].is_address = true;
}

/* A parameter that is copied to the stack has the same words as it would have in registers. */
static void place_in_memory(struct placing *placing, const struct shape *shape)
{
	const u32 size = word_size(placing);
	const u32 step = shape->is_aggregate ? size : sizeof(u64);
	const u64 start =
		take_stack(placing, ROUND_UP(shape->size, size),
			   placing->machine == EM_386 ? size : MAX(shape->alignment, size));

	for (u32 offset = 0; shape->size <= SMALL_STRUCT_MAX && offset < shape->size;
	     offset += step) {
		bool has_integer;
		const struct scalar_member chunk = chunk_of(shape, offset, step, &has_integer);

		if (has_integer)
			add_word(placing, on_stack(placing, start + offset), &chunk, true);
	}
}

static bool is_x87(const struct shape *shape)
{
	return shape->count && shape->scalars[0].is_float && shape->scalars[0].size > sizeof(u64);
}

static void place_system_v(struct placing *placing, const struct shape *shape)
{
	struct scalar_member chunks[SMALL_STRUCT_MAX / sizeof(u64)];
	u32 integers = 0, floats = 0;

	for (u32 offset = 0; offset < MIN(shape->size, SMALL_STRUCT_MAX); offset += sizeof(u64)) {
		bool has_integer;

		chunks[integers] = chunk_of(shape, offset, sizeof(u64), &has_integer);
		*(has_integer ? &integers : &floats) += 1;
	}
	if (shape->size > SMALL_STRUCT_MAX || shape->is_unaligned || is_x87(shape) ||
	    placing->integers + integers > placing->register_count ||
	    placing->floats + floats > FLOAT_REGISTERS) {
		place_in_memory(placing, shape);
		return;
	}
	placing->floats += floats;
	for (u32 i = 0; i < integers; i++)
		add_word(placing, next_register(placing), &chunks[i], true);
}

static bool is_all_one_float(const struct shape *shape)
{
	for (u32 i = 0; i < MIN(shape->count, SCALARS_MAX); i++)
		if (!shape->scalars[i].is_float || shape->scalars[i].size != shape->scalars[0].size)
			return false;
	return shape->count &&
	       shape->size <= (u64)ARM64_FLOATS_IN_STRUCT_MAX * shape->scalars[0].size;
}

static void place_aapcs64(struct placing *placing, const struct shape *shape)
{
	const u32 registers = ROUND_UP(shape->size, sizeof(u64)) / sizeof(u64);
	bool has_integer;

	if (is_all_one_float(shape)) {
		placing->floats += shape->size / shape->scalars[0].size;
		if (placing->floats > FLOAT_REGISTERS)
			place_in_memory(placing, shape);
		return;
	}
	if (shape->size > SMALL_STRUCT_MAX) {
		place_address(placing);
		return;
	}
	if (shape->alignment > sizeof(u64))
		placing->integers = ROUND_UP(placing->integers, 2);
	if (placing->integers + registers > placing->register_count) {
		placing->integers = placing->register_count;
		place_in_memory(placing, shape);
		return;
	}
	for (u32 offset = 0; offset < shape->size; offset += sizeof(u64)) {
		const struct scalar_member chunk =
			chunk_of(shape, offset, sizeof(u64), &has_integer);

		add_word(placing, next_register(placing), &chunk, true);
	}
}

static bool fits_microsoft_register(const struct shape *shape)
{
	return shape->size <= sizeof(u64) && __builtin_popcountll(shape->size) == 1;
}

/* Each parameter has a position, whatever its type, and room on the stack for it. */
static void place_microsoft(struct placing *placing, const struct shape *shape)
{
	bool has_integer;
	const struct scalar_member chunk = chunk_of(shape, 0, sizeof(u64), &has_integer);
	const bool was_hidden = placing->is_hidden;

	if (!fits_microsoft_register(shape)) {
		place_address(placing);
		return;
	}
	placing->is_hidden |= !has_integer && !shape->is_aggregate;
	place_word(placing, &chunk, true);
	placing->is_hidden = was_hidden;
}

static bool is_scalar_pair(const struct shape *shape)
{
	return shape->count <= 2 && !shape->has_overlaps && !shape->has_array;
}

/* Rust promises nothing, but all its versions agree on scalars, pairs and large values. */
static void place_rust(struct placing *placing, const struct shape *shape)
{
	const u32 size = word_size(placing);
	bool has_integer;

	if (is_scalar_pair(shape) && shape->alignment <= size) {
		const bool is_swapped =
			shape->count == 2 && shape->scalars[1].offset < shape->scalars[0].offset;

		for (u32 i = 0; i < shape->count; i++)
			if (!shape->scalars[i ^ is_swapped].is_float)
				place_word(placing, &shape->scalars[i ^ is_swapped], true);
		return;
	}
	if (shape->size > 2ULL * size) {
		place_address(placing);
		return;
	}
	placing->is_lost |= shape->size > size;
	for (u32 offset = 0; offset < shape->size; offset += size) {
		const struct scalar_member chunk = chunk_of(shape, offset, size, &has_integer);

		place_word(placing, &chunk, true);
	}
}

/* Go gives each scalar of a value a register, unless the whole of it must go on the stack. */
static void place_go(struct placing *placing, const struct shape *shape)
{
	const u32 count = MIN(shape->count, SCALARS_MAX);
	u32 integers = 0;
	u64 start = 0;

	for (u32 i = 0; i < count; i++)
		integers += !shape->scalars[i].is_float;
	if (placing->convention == CONVENTION_GO_STACK)
		start = take_stack(placing, shape->size, MIN(shape->alignment, word_size(placing)));
	if (shape->has_array || shape->count > SCALARS_MAX ||
	    (placing->convention == CONVENTION_GO &&
	     placing->integers + integers > placing->register_count))
		return;
	for (u32 i = 0; i < count; i++)
		if (!shape->scalars[i].is_float)
			add_word(placing,
				 placing->convention == CONVENTION_GO ?
					 next_register(placing) :
					 on_stack(placing, start + shape->scalars[i].offset),
				 &shape->scalars[i], true);
}

static void place(struct placing *placing, const struct shape *shape)
{
	if (placing->convention == CONVENTION_GO || placing->convention == CONVENTION_GO_STACK)
		place_go(placing, shape);
	else if (placing->convention == CONVENTION_RUST)
		place_rust(placing, shape);
	else if (shape->is_nontrivial ||
		 shape->is_incomplete) /* compilers omit only such classes */
		place_address(placing);
	else if (placing->convention == CONVENTION_MICROSOFT)
		place_microsoft(placing, shape);
	else if (placing->machine == EM_386)
		place_in_memory(placing, shape);
	else if (placing->machine == EM_AARCH64)
		place_aapcs64(placing, shape);
	else if (shape->count)
		place_system_v(placing, shape);
}

bool has_result_pointer(enum convention convention, u16 machine, const struct signature *signature)
{
	const struct shape *shape =
		signature && signature->results.count ? &signature->results.items->shape : NULL;

	if (!shape || convention == CONVENTION_GO || convention == CONVENTION_GO_STACK)
		return false;
	if (convention == CONVENTION_RUST)
		return shape->size > (machine == EM_386 ? sizeof(u64) : SMALL_STRUCT_MAX) &&
		       !is_scalar_pair(shape);
	if (shape->is_nontrivial || shape->is_incomplete)
		return true;
	if (!shape->is_aggregate)
		return false;
	if (convention == CONVENTION_MICROSOFT)
		return !fits_microsoft_register(shape);
	if (machine == EM_AARCH64)
		return shape->size > SMALL_STRUCT_MAX && !is_all_one_float(shape);
	return machine == EM_386 || shape->size > SMALL_STRUCT_MAX || shape->is_unaligned;
}

static struct placing start_placing(enum convention convention, u16 machine, struct words *words)
{
	struct placing placing = { .convention = convention, .machine = machine, .words = words };

	*words = (struct words){};
	if (machine == EM_386 || convention == CONVENTION_GO_STACK) {
		placing.stack = machine == EM_AARCH64 ? sizeof(u64) : 0; /* for the caller's lr */
	} else if (machine == EM_AARCH64) {
		placing.register_count =
			convention == CONVENTION_GO ? GO_ARM64_REGISTERS : ARM64_REGISTERS;
	} else if (convention == CONVENTION_GO) {
		placing.registers = go_registers;
		placing.register_count = ARRAY_SIZE(go_registers);
	} else if (convention == CONVENTION_MICROSOFT) {
		placing.registers = microsoft_registers;
		placing.register_count = ARRAY_SIZE(microsoft_registers);
		placing.stack = ARRAY_SIZE(microsoft_registers) * sizeof(u64);
	} else {
		placing.registers = system_v_registers;
		placing.register_count = ARRAY_SIZE(system_v_registers);
	}
	return placing;
}

static void place_all(struct placing *placing, const parameter_list *parameters)
{
	for (placing->parameter = 0; placing->parameter < parameters->count; placing->parameter++) {
		placing->is_hidden = parameters->items[placing->parameter].is_hidden;
		place(placing, &parameters->items[placing->parameter].shape);
	}
	placing->is_hidden = false;
	placing->words->is_complete = true;
}

static void place_untyped(struct placing *placing, u32 count)
{
	const struct scalar_member word = { .size = word_size(placing) };

	while (placing->words->count < count)
		place_word(placing, &word, false);
}

void convention_place_arguments(enum convention convention, u16 machine,
				const struct signature *signature, bool result_pointer,
				struct words *words)
{
	struct placing placing = start_placing(convention, machine, words);

	/* arm64 has x8 for it. */
	placing.is_hidden = true;
	if (result_pointer && machine != EM_AARCH64)
		place_address(&placing);
	placing.is_hidden = false;
	if (signature)
		place_all(&placing, &signature->parameters);
	if (!signature || signature->is_variadic)
		place_untyped(&placing, WORDS_MAX);
}

/* 32-bit x86 returns a long long in edx:eax. */
static void place_i386_result(struct placing *placing, const struct shape *shape)
{
	struct location location = location_in(X86_AX);

	if (shape->size > sizeof(u32)) {
		location.index = X86_DX;
		location.scale = 32;
	}
	if (!shape->scalars[0].is_float)
		add_word(placing, location, &shape->scalars[0], true);
	placing->words->is_complete = true;
}

/* They follow the arguments. A return probe runs when x86 has popped the return address. */
static void place_go_stack_results(struct placing *placing, const struct signature *signature)
{
	place_all(placing, &signature->parameters);
	take_stack(placing, 0, word_size(placing));
	*placing->words = (struct words){};
	place_all(placing, &signature->results);
	for (u32 i = 0; placing->machine != EM_AARCH64 && i < placing->words->count; i++)
		placing->words->items[i].location.offset -= word_size(placing);
}

void convention_place_results(enum convention convention, u16 machine,
			      const struct signature *signature, bool result_pointer,
			      struct words *words)
{
	struct placing placing = start_placing(convention, machine, words);

	if (convention == CONVENTION_GO_STACK) {
		if (signature)
			place_go_stack_results(&placing, signature);
		return;
	}
	if (convention != CONVENTION_GO) {
		placing.registers = machine == EM_AARCH64 ? NULL : x86_result_registers;
		placing.register_count = ARRAY_SIZE(x86_result_registers);
	}
	if (!signature) {
		place_untyped(&placing, MIN(placing.register_count, WORDS_MAX));
	} else if (result_pointer) {
		/* x86 gives the pointer back. */
		if (machine != EM_AARCH64 && convention != CONVENTION_RUST)
			place_address(&placing);
	} else if (machine == EM_386 && signature->results.count) {
		if (!signature->results.items->shape.is_aggregate)
			place_i386_result(&placing, &signature->results.items->shape);
	} else {
		place_all(&placing, &signature->results);
	}
}
