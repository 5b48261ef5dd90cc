#include "script/explain/dialects.h"

#include <regex.h>

#include "base/alloc.h"
#include "base/containers/out.h"
#include "base/guard.h"
#include "base/text/lines.h"

#define GROUPS 8
#define MAX_TRANSLATIONS 8

#define SPACE "[[:space:]]*"
#define LINE_START "^[ \t]*"
#define WORD "([A-Za-z_][A-Za-z_0-9]*)"
#define OPEN SPACE "\\(" SPACE
#define ARGUMENT SPACE "," SPACE "([^,;]*[^,;) ])"
#define MAP(type, members) \
	"struct { __uint(type, BPF_MAP_TYPE_" type "); " members " } $1 SEC(\".maps\");"
#define KEYED(key, value) \
	"__uint(max_entries, 10240); __type(key, " key "); __type(value, " value ");"

/* In `becomes`, $N stands for group N. If several rules match at one place, the first wins. */
struct rule {
	const char *pattern, *becomes;
};

static const struct rule bpftrace_rules[] = {
	{ LINE_START "(kprobe|kretprobe):" WORD, "SEC(\"$1/$2\") int on_$2(struct pt_regs *ctx)" },
	{ LINE_START "(tracepoint|t):" WORD ":" WORD, "SEC(\"tp/$2/$3\") int on_$3(void *ctx)" },
	{ LINE_START "(uprobe|uretprobe):([^: ]+):" WORD,
	  "SEC(\"$1/$2:$3\") int on_$3(struct pt_regs *ctx)" },
	{ LINE_START "(BEGIN|END)" SPACE "\\{", "$1(name) { ... }" },
	{ "@" WORD SPACE "=" SPACE "hist\\(", "HIST($1); at the top, and hist($1, ...)" },
	{},
};

static const struct rule bcc_rules[] = {
	{ LINE_START "BPF_HASH" OPEN WORD ARGUMENT ARGUMENT, MAP("HASH", KEYED("$2", "$3")) },
	{ LINE_START "BPF_HASH" OPEN WORD ARGUMENT, MAP("HASH", KEYED("$2", "u64")) },
	{ LINE_START "BPF_HASH" OPEN WORD, MAP("HASH", KEYED("u64", "u64")) },
	{ LINE_START "BPF_ARRAY" OPEN WORD ARGUMENT ARGUMENT,
	  MAP("ARRAY", "__uint(max_entries, $3); __type(key, u32); __type(value, $2);") },
	{ LINE_START "BPF_HISTOGRAM" OPEN WORD, "HIST($1); and hist($1, value) to add to it" },
	{ LINE_START "BPF_PERF_OUTPUT" OPEN WORD, "EVENT($1, { FIELDS });" },
	{ LINE_START "BPF_STACK_TRACE" OPEN WORD, "nothing: -g adds a stack to each event" },
	{ LINE_START "TRACEPOINT_PROBE" OPEN WORD ARGUMENT,
	  "SEC(\"tp/$1/$2\") int on_$2(void *ctx)" },
	{ "int (kprobe|kretprobe)__" WORD, "SEC(\"$1/$2\") int on_$2(struct pt_regs *ctx)" },
	{ WORD "\\.perf_submit\\(", "emit($1, .field = value)" },
	{ WORD "\\.lookup\\(", "bpf_map_lookup_elem(&$1, &key)" },
	{ WORD "\\.update\\(", "bpf_map_update_elem(&$1, &key, &value, BPF_ANY)" },
	{ WORD "\\.delete\\(", "bpf_map_delete_elem(&$1, &key)" },
	{ LINE_START "from bcc import", "nothing: keep the C alone, since the tool is the loader" },
	{},
};

#define PROBE_START "(^|[},])" SPACE
#define MAP_UPDATE "@[A-Za-z_0-9]*(\\[[^=;]*\\])?" SPACE "=" SPACE

/* Any of these shows that a one-liner is bpftrace's. Its first group is not part of the quote. */
static const struct rule one_liner_rules[] = {
	{ PROBE_START "(tracepoint|t):([^:[:space:]]+):([^[:space:],{/]+)", "$3:$4" },
	{ PROBE_START "(rawtracepoint|rt):([^[:space:],{/]+)", "raw_tp/$3" },
	{ PROBE_START "(kprobe|k|kfunc|fentry):(vmlinux:)?([^[:space:],{/]+)",
	  "$4, whose parameters are there by name" },
	{ PROBE_START "(kretprobe|kr|kretfunc|fexit):(vmlinux:)?([^[:space:],{/]+)", "return/$4" },
	{ PROBE_START "(uprobe|u|usdt|U):([^[:space:],{:]+:[^[:space:],{/]+)", "$3" },
	{ PROBE_START "(uretprobe|ur):([^[:space:],{:]+:[^[:space:],{/]+)", "return/$3" },
	{ PROBE_START "(profile|p):hz:([0-9]+)", "cpu-clock/freq=$3/" },
	{ PROBE_START "(interval|i):(s|ms|us):([0-9]+)",
	  "EVERY/$4$3, or use --interval or --duration" },
	{ PROBE_START "(software|hardware):([a-z-]+):([0-9]+)", "$3/period=$4/" },
	{ PROBE_START "(software|hardware):([a-z-]+):?", "$3/period=N/" },
	{ "([[:space:]])/([^/*{][^/{]*)/" SPACE "\\{",
	  "{ if ($2) ... }; for a process, use -p PID" },
	{ "()" MAP_UPDATE "count\\(\\)", "count(NAME, KEY...)" },
	{ "()" MAP_UPDATE "(hist|sum|stats)\\(", "$3(NAME, VALUE, KEY...)" },
	{ "()" MAP_UPDATE "(min|max)\\(", "$3imum(NAME, VALUE, KEY...)" },
	{ "()" MAP_UPDATE "avg\\(", "mean(NAME, VALUE, KEY...)" },
	{ "()" MAP_UPDATE "lhist\\(",
	  "LINEAR_HIST(NAME, LOW, HIGH, STEP); before the probe, and hist(NAME, VALUE)" },
	{ "()" MAP_UPDATE "nsecs", "stopwatch_start(NAME), and later stopwatch_stop(NAME, &ns)" },
	{ "([[:space:]{;])@[A-Za-z_0-9]*",
	  "an aggregate such as count(NAME), or a global: u64 NAME;" },
	{ "([[:space:]{;])\\$" WORD SPACE "=", "a declaration in C: long $2 = ..." },
	{},
};

static const struct dialect {
	const char *mark; /* a pattern that identifies the dialect */
	const char *description;
	const struct rule *rules;
} dialects[] = {
	{ "^///.*bpftrace[[:space:]]*$|" LINE_START "(BEGIN|END)" SPACE "\\{|" LINE_START
	  "(k|kr|t|u|ur|kprobe|kretprobe|kfunc|fentry|fexit|tracepoint|rawtracepoint|uprobe|"
	  "uretprobe|usdt|profile|interval):[A-Za-z_/*.]",
	  "is in bpftrace's language, and scripts here are C", bpftrace_rules },
	{ LINE_START "(from bcc import|BPF_(HASH|ARRAY|PERCPU_ARRAY|PERCPU_HASH|TABLE|HISTOGRAM|"
		     "PERF_OUTPUT|RINGBUF_OUTPUT|STACK_TRACE)" OPEN "|TRACEPOINT_PROBE" OPEN
		     ")|int k(ret)?probe__|\\.perf_submit\\(",
	  "is in the C dialect of bcc's Python tools, which only bcc compiles", bcc_rules },
};

static bool match(const char *pattern, const char *text, regmatch_t groups[GROUPS])
{
	regex_t regex;
	bool found;

	if (regcomp(&regex, pattern, REG_EXTENDED | REG_NEWLINE))
		return false;
	found = !regexec(&regex, text, GROUPS, groups, 0);
	regfree(&regex);
	return found;
}

static void add_group(struct out *out, const char *text, regmatch_t group)
{
	out_bytes(out, text + group.rm_so, group.rm_eo - group.rm_so);
}

static void expand(const char *becomes, const char *text, const regmatch_t *groups, struct out *out)
{
	for (; *becomes; becomes++) {
		if (*becomes == '$')
			add_group(out, text, groups[*++becomes - '0']);
		else
			out_char(out, *becomes);
	}
}

static u32 line_number(const char *source, const char *at)
{
	u32 line = 1;

	for (; source < at; source++)
		line += *source == '\n';
	return line;
}

/* Hints at the translation of each rule's first match. */
static void translate(const struct rule *rules, const char *source, struct error *err)
{
	regoff_t places[MAX_TRANSLATIONS];
	regmatch_t groups[GROUPS];
	size_t count = 0;

	for (; rules->pattern && count < MAX_TRANSLATIONS; rules++) {
		AUTO(out_free) struct out text = {};
		bool is_new = match(rules->pattern, source, groups);

		for (size_t i = 0; is_new && i < count; i++)
			is_new = places[i] != groups[0].rm_so;
		if (!is_new)
			continue;
		places[count++] = groups[0].rm_so;
		expand(rules->becomes, source, groups, &text);
		error_hint(err, "on line %u, write %s",
			   line_number(source, source + groups[0].rm_so), out_text(&text));
	}
}

/* Without its comments and the insides of its literals, which may look like anything. */
static char *blank_prose(const char *text)
{
	static const char prose[] = "(\"([^\"\\]|\\\\.)*\"|'([^'\\]|\\\\.)')|"
				    "(^|[[:space:]{};])(//.*|/\\*([^*]|\n|\\*+[^*/])*\\*+/)";
	char *blanked = xstrdup(text);
	regmatch_t groups[GROUPS];

	for (char *at = blanked; match(prose, at, groups); at += groups[0].rm_eo) {
		const bool is_literal = groups[1].rm_so >= 0;
		const regmatch_t found = groups[is_literal ? 1 : 5];

		memset(at + found.rm_so, is_literal ? '_' : ' ', found.rm_eo - found.rm_so);
	}
	return blanked;
}

int dialect_refuse_one_liner(const char *option, const char *typed, struct error *err)
{
	AUTO_FREE char *blanked = blank_prose(typed);
	regmatch_t groups[GROUPS];
	bool found = false;

	for (const struct rule *rule = one_liner_rules; rule->pattern; rule++) {
		AUTO(out_free) struct out ours = {};
		size_t start, size;

		if (!match(rule->pattern, blanked, groups))
			continue;
		if (!found)
			fail_usage(err,
				   "%s: this is bpftrace's language, and one-liners here are C",
				   option);
		found = true;
		start = groups[1].rm_eo + strspn(typed + groups[1].rm_eo, " \t\n");
		size = groups[0].rm_eo - start;
		expand(rule->becomes, typed, groups, &ours);
		error_hint(err, "for `%.*s` write %s", (int)size, typed + start, out_text(&ours));
		memset(blanked + start, '_', size);
	}
	if (!found)
		return 0;
	return error_hint(err, "as in: bpftrace-lite run -x " ONE_LINER_EXAMPLE);
}

/* Each `.member = value` becomes __uint(member, value). `at` is in the map's declaration. */
static int refuse_old_map(const char *script, const char *at, struct error *err)
{
	AUTO_FREE char *declaration = xstrndup(at, strcspn(at, ";"));
	AUTO(out_free) struct out name = {}, members = {};
	const char *rest = declaration;
	regmatch_t groups[GROUPS];

	if (match(WORD SPACE "=" SPACE "\\{", rest, groups))
		add_group(&name, rest, groups[1]);
	for (; match("\\." WORD SPACE "=" SPACE "([^,}]*[^,}[:space:]])", rest, groups);
	     rest += groups[0].rm_eo)
		expand("\t__uint($1, $2);\n", rest, groups, &members);
	fail(err, "%s defines a map in SEC(\"maps\"), which libbpf dropped in version 1.0", script);
	return error_hint(err, "define it so:\nstruct {\n" AS_LINES "} %s SEC(\".maps\");",
			  members.size ? out_text(&members) :
					 "\t__uint(type, BPF_MAP_TYPE_HASH);\n"
					 "\t__uint(max_entries, 1024);\n"
					 "\t__type(key, u32);\n\t__type(value, u64);\n",
			  name.size ? out_text(&name) : "NAME");
}

/* Finds the start of the declaration, since SEC() may come before or after the map's name. */
static const char *declaration_around(const char *source, const char *at)
{
	while (at > source && !strchr(";}", at[-1]))
		at--;
	return at;
}

int dialect_refuse_old_maps(const char *script, const char *preprocessed, struct error *err)
{
	const char *at =
		strstr(preprocessed, "section(\"maps\"") ?: strstr(preprocessed, "section(\"maps/");
	AUTO(out_free) struct out plain = {};

	if (!at)
		return 0;
	/* SEC() leaves pragmas and line markers in the middle of the declaration. */
	for (at = declaration_around(preprocessed, at); *at && *at != ';'; at++) {
		if (*at == '#')
			at = strchrnul(at, '\n') - 1;
		else
			out_char(&plain, *at);
	}
	return refuse_old_map(script, out_text(&plain), err);
}

int dialect_refuse(const char *script, const char *source, struct error *err)
{
	regmatch_t groups[GROUPS];

	if (match("^[^/*]*SEC\\(\"maps[\"/]|^bpf_map\\(", source, groups))
		return refuse_old_map(script, source + groups[0].rm_so, err);
	for (size_t i = 0; i < ARRAY_SIZE(dialects); i++) {
		if (!match(dialects[i].mark, source, groups))
			continue;
		fail(err, "%s %s", script, dialects[i].description);
		error_hint(err,
			   "start with #include <bpftrace-lite.h>, in place of kernel headers");
		translate(dialects[i].rules, source, err);
		return -1;
	}
	return 0;
}
