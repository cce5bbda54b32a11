# shellcheck shell=bash
# Sourced by .ci/run: installs what the tests need, and finds out what this
# machine can do.

# A program, and the Debian package that has it.
declare -A packages=(
	[aarch64-linux-gnu-gcc]=gcc-aarch64-linux-gnu
	[busybox]=busybox-static
	[chromium]=chromium
	[cpio]=cpio
	[etcd]=etcd-server
	[gcc]=gcc
	[git]=git
	[hey]=hey
	[jq]=jq
	[make]=make
	[prometheus]=prometheus
	[promtool]=prometheus
	[qemu-system-x86_64]=qemu-system-x86
	[systemctl]=systemd
	[systemd-run]=systemd
	[wrk]=wrk
	[zip]=zip
	[/usr/lib/go-1.19/bin/go]=golang-1.19-go
)
# A file that the C compilers need, and its package.
declare -A headers=(
	[/usr/include/stdio.h]=libc6-dev
	[/usr/aarch64-linux-gnu/include/stdio.h]=libc6-dev-arm64-cross
)
# Programs that the tests use and any such machine has.
basics=(dpkg mkfifo setpriv setsid sha256sum tar taskset unshare x86_64-linux-gnu-gcc)

export HOME=${HOME:-/root}
tools=${XDG_CACHE_HOME:-$HOME/.cache}/fitprocs-ci
export PATH=$tools:$PATH

have() { command -v "$1" >/dev/null; }

install_missing() {
	local name missing=()
	for name in "${!packages[@]}"; do have "$name" || missing+=("${packages[$name]}"); done
	for name in "${!headers[@]}"; do [ -e "$name" ] || missing+=("${headers[$name]}"); done
	if ldd "$(command -v busybox)" >/dev/null 2>&1; then missing+=(busybox-static); fi # the guest has no libc
	have docker-compose || docker compose version >/dev/null 2>&1 || missing+=(docker-compose)
	[ ${#missing[@]} = 0 ] || apt_install "${missing[@]}"

	[[ $(golangci-lint version 2>/dev/null) == *" 2.15.0 "* ]] ||
		GOBIN=$tools go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
	have nfpm || GOBIN=$tools CGO_ENABLED=0 go install github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0
	have garble || GOBIN=$tools CGO_ENABLED=0 go install mvdan.cc/garble@v0.16.0
	have vegeta || GOBIN=$tools CGO_ENABLED=0 go install github.com/tsenart/vegeta/v12@v12.13.0
	have ghz || GOBIN=$tools CGO_ENABLED=0 go install github.com/bojand/ghz/cmd/ghz@v0.121.0 ||
		echo "ghz cannot be installed, so its test will skip" >&2
	hash -r
	GOTOOLCHAIN=$next_go go version
	kernel=${TEST_KERNEL:-$(fetch_kernel)}
	[ ! -r "$kernel" ] || export TEST_KERNEL=$kernel
}

# Ubuntu has no package for the script to unpack, but its own kernel serves.
fetch_kernel() {
	if grep -qx ID=debian /etc/os-release; then
		scripts/fetch-kernel 2>/dev/null || { apt-get -qq update >&2 && scripts/fetch-kernel; }
	else
		echo "/boot/vmlinuz-$(uname -r)"
	fi
}

apt_install() (
	if [ "$(id -u)" != 0 ]; then
		echo "not root, so tests will skip for lack of: $*" >&2
		return
	fi
	export DEBIAN_FRONTEND=noninteractive
	apt-get -qq -o DPkg::Lock::Timeout=120 update

	local name available=()
	for name; do
		if apt-get -qq --simulate install "$name" >/dev/null 2>&1; then
			available+=("$name")
		else
			echo "this distribution cannot install $name, so its tests will skip" >&2
		fi
	done

	# The prometheus and etcd packages start services unless this forbids it.
	local policy=/usr/sbin/policy-rc.d
	if [ ! -e $policy ]; then
		trap 'rm -f /usr/sbin/policy-rc.d' EXIT
		printf '#!/bin/sh\nexit 101\n' >$policy
		chmod +x $policy
	fi
	apt-get -qq -y -o DPkg::Lock::Timeout=120 --no-install-recommends install "${available[@]}"
)

# probe_means prints what the machine has. The probes share no code with the
# tests', so a test that skips by mistake fails instead.
probe_means() {
	local name
	for name in "${!packages[@]}" "${basics[@]}" garble nfpm vegeta ghz docker-compose; do
		if [[ $name != /* ]] && have "$name"; then echo "$name"; fi
	done | sort
	echo go1.27 # install_missing has run it
	if have /usr/lib/go-1.19/bin/go; then echo go1.19; fi
	if [ "$(id -u)" = 0 ]; then echo root; fi
	if [ "$(nproc)" -ge 2 ]; then echo cpus; fi
	if docker info >/dev/null 2>&1; then echo docker; fi
	if unshare --mount mount -t tmpfs probe "$scratch" 2>/dev/null; then echo mount; fi
	if have /lib/systemd/systemd; then echo systemd; fi
	if can_set_quota 2>/dev/null; then echo cgroup; fi
	if have qemu-system-x86_64 && have busybox && have cpio && [ -r "$kernel" ]; then echo qemu; fi
}

can_set_quota() {
	local dir=/sys/fs/cgroup/cpu file=cpu.cfs_quota_us status=0
	if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
		dir=/sys/fs/cgroup file=cpu.max
		echo +cpu >$dir/cgroup.subtree_control || return
	fi
	dir+=/fitprocs-probe-$$
	mkdir $dir || return
	echo 50000 >$dir/$file || status=1
	rmdir $dir
	return $status
}
