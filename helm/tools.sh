# Sourced by `lint` and `test`, in the project's root: finds or fetches the programs that they run.

cache=$PWD/target/xtask
python=$cache/python/bin

missing() {
    echo "error: $1" >&2
    exit 1
}

# Puts a program on the PATH, from a conda-forge package if it is not there yet.
from_conda() {
    local program=$1 package=$2
    PATH=$PATH:$cache/$program/bin
    command -v "$program" >/dev/null && return
    command -v micromamba >/dev/null ||
        missing "$program is needed; install it, or install micromamba to have it fetched"
    echo "Fetching $program" >&2
    micromamba create --quiet --yes --prefix "$cache/$program" --override-channels --channel conda-forge "$package"
}

# conda-forge's Prometheus lacks it. Debian's is only unpacked, since installing starts a server.
need_promtool() {
    PATH=$PATH:$cache/promtool/usr/bin
    command -v promtool >/dev/null && return
    local advice="promtool is needed; install it from a Prometheus release, or on Debian run apt-get update"
    local folder=$cache/promtool
    command -v apt-get >/dev/null || missing "$advice"
    echo "Fetching promtool" >&2
    rm -rf "$folder"
    mkdir -p "$folder"
    download() { (cd "$folder" && { apt-get download promtool || apt-get download prometheus; }) &>/dev/null; }
    download || { [[ $EUID == 0 ]] && apt-get update >/dev/null && download; } || missing "$advice"
    dpkg-deb --fsys-tarfile "$folder"/*.deb | tar --extract --directory "$folder" ./usr/bin/promtool
    rm "$folder"/*.deb
}

"$python/python" -c 'import confluent_kafka, yaml' 2>/dev/null ||
    missing "the Python tools are missing or out of date; run \`cargo xtask tools\`"
from_conda helm kubernetes-helm
export PYTHONDONTWRITEBYTECODE=1
