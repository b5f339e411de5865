# shellcheck shell=bash
# Sourced by the other scripts: moves to the repository's root, and names the tools' folder.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

deno_version=2.9.6

# $cache is Go's os.UserCacheDir() plus "denopool", where the library looks for Deno.
exe=
case "$(uname -s)" in
Darwin) cache=$HOME/Library/Caches/denopool ;;
MINGW* | MSYS* | CYGWIN*) cache=$(cygpath -u "$LOCALAPPDATA")/denopool exe=.exe ;;
*) cache=${XDG_CACHE_HOME:-$HOME/.cache}/denopool ;;
esac

suitable_deno() {
	local name version
	read -r name version _ < <("$1" --version 2>/dev/null) && [ "$name" = deno ] &&
		printf '%s\n' "$deno_version" "$version" | sort -C -t. -k1,1n -k2,2n -k3,3n
}

# use_deno puts a suitable Deno first on PATH, and installs one if there is none.
use_deno() {
	if [ -n "${DENOPOOL_DENO:-}" ] && suitable_deno "$DENOPOOL_DENO"; then
		PATH=$(dirname "$DENOPOOL_DENO"):$PATH
	else
		unset DENOPOOL_DENO
	fi
	suitable_deno deno && return
	suitable_deno "$cache/deno$exe" || scripts/install-deno
	PATH=$cache:$PATH
}

# use_mosquitto puts Mosquitto on PATH, and installs it if there is none.
use_mosquitto() {
	PATH=$PATH:/usr/sbin:/usr/local/sbin:/opt/homebrew/sbin:$cache/bin
	command -v mosquitto >/dev/null || scripts/install-mosquitto
}
