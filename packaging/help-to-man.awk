# Turns one command's --help into a section of the manual page.

function roff(text) {
	gsub(/\\/, "\\e", text)
	gsub(/-/, "\\-", text)
	gsub(/'/, "\\(aq", text)
	gsub(/`/, "\\(ga", text)
	return "\\&" text
}

function literal(wanted) {
	if (wanted != in_literal)
		print wanted ? ".EX" : ".EE"
	in_literal = wanted
}

function start_paragraph() {
	if (after_blank)
		print ".PP"
	after_blank = 0
}

/^Mandatory or optional arguments/, /^$/ { next }

/^$/ {
	literal(0)
	after_blank = 1
	in_usage = in_option = 0
	next
}

/^Usage: |^  or: / || (in_usage && /^ /) {
	sub(/^(Usage:|  or:)? +/, "")
	print ".B " roff($0) "\n.br"
	in_usage = 1
	next
}

/^  -[^ -]|^      --[a-z]/ {
	literal(0)
	sub(/^ +/, "")
	match($0, /^([^ ]+, )*[^ ]+( [A-Z][A-Z=,.]+(  |$))?/)
	names = substr($0, 1, RLENGTH)
	text = substr($0, RLENGTH + 1)
	sub(/ +$/, "", names)
	sub(/^ +/, "", text)
	print ".TP\n\\fB" roff(names) "\\fR"
	if (text != "")
		print roff(text)
	in_option = 1
	after_blank = 0
	next
}

in_option {
	sub(/^ +/, "")
	print roff($0)
	next
}

/^ [^ ]/ {
	start_paragraph()
	print "\\fI" roff(substr($0, 2)) "\\fR"
	next
}

{
	if (in_usage)
		print ".PP"
	in_usage = 0
	start_paragraph()
	literal(/^  /)
	print roff($0)
}

END { literal(0) }
