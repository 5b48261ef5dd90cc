#include "perfdata/header/features.h"

struct out *features_start(struct features *features, enum header_feature feature)
{
	features->present |= 1ULL << feature;
	features->contents[feature].size = 0;
	return &features->contents[feature];
}

void features_set(struct features *features, u64 feature, struct cursor content)
{
	if (feature && feature < HEADER_FEATURES)
		out_bytes(features_start(features, feature), content.at, cursor_left(&content));
}

void features_free(struct features *features)
{
	for (u32 i = 0; i < HEADER_FEATURES; i++)
		out_free(&features->contents[i]);
	features->present = 0;
}
