# shellcheck shell=bash
# For the scripts that download parts of Debian: where they come from, and where they are kept.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/bpftrace-lite-guests
# shellcheck disable=SC2034
debian_keyring=/usr/share/keyrings/debian-archive-keyring.gpg
host_release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
PATH=$PATH:/usr/sbin:/sbin

die() {
	echo "$0: $*" >&2
	exit 1
}

# We run what is in the cache, so nobody else may be able to change it.
open_cache() {
	local folder owner mode
	(umask 077 && mkdir -p "$cache")
	cache=$(readlink -f "$cache")
	for folder in "$cache" "${cache%/*}/"; do
		read -r owner mode < <(stat -c '%u %a' "$folder")
		if ((owner != 0 && owner != EUID || (8#$mode & 8#1002) == 8#0002)); then
			die "other users can change $folder; set XDG_CACHE_HOME to a folder of your own"
		fi
	done
	chmod 700 "$cache"
}

# Prints the Debian mirror that the host's apt uses, or nothing on another distribution.
# shellcheck disable=SC2016
debian_mirror() {
	local targets=(apt-get indextargets --format '$(REPO_URI)') mirror
	grep -qx ID=debian /etc/os-release || return 0
	mirror=$("${targets[@]}" 'Label: Debian')
	# Until the first `apt-get update`, apt knows no labels.
	[[ -n $mirror ]] ||
		mirror=$("${targets[@]}" --no-release-info "Release: $host_release" 'Component: main')
	mirror=${mirror%%$'\n'*}
	mirror=${mirror%/}
	# Cloud images name a file that lists mirrors.
	[[ $mirror != mirror+file:* ]] || mirror=$(awk '/^[a-z]/ { print $1; exit }' "${mirror#*:}")
	echo "$mirror"
}
