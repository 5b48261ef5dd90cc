/* What the tool and progs/sweep.bpf.c share. */
#pragma once

#define SWEEP_CELLS_MAP btl_swept
#define SWEEP_BASKET_MAP btl_basket
#define SWEEP_KEY_WORDS_SECTION ".rodata.key_words"

/* The program's context. */
struct sweep_round {
	__u32 current_generation; /* its cells stay */
	__u32 taken;		  /* how many entries of the basket it has filled */
	__u32 has_failed;	  /* a cell could not be deleted */
};
