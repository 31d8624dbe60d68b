# The part of `boot` that builds what a guest starts from: kernels, the root image, an initramfs.
# shellcheck shell=bash disable=SC2154 # The variables are those of `boot`.

readonly BOOT_MODULES=(virtio_pci virtio_blk crc32c_generic ext4 9pnet_virtio 9p)

# Runs a build step, showing its output only if it fails.
quietly() {
	"$@" >"$work/step.log" 2>&1 && return
	tail -n 20 "$work/step.log" >&2
	die "the build failed"
}

# Prints apt sources for release $1, on the mirrors apt uses for Debian 12.
sources() {
	local suffix uri found=''
	for suffix in '' -security; do
		# shellcheck disable=SC2016 # apt expands the field.
		uri=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' "Codename: bookworm$suffix" | sed -n 1p)
		[[ $uri ]] || continue
		echo "deb $uri $1$suffix main"
		found=yes
	done
	[[ $found ]] || die "apt has no Debian 12 lists; run apt-get update"
}

# Makes the cache entry $1 with the function $2, unless it exists. Entries
# appear by rename, so an interrupted build leaves none behind.
cached() {
	local lock
	exec {lock}>"$1.lock"
	flock "$lock"
	if [[ ! -e $1 ]]; then
		say "building ${1##*/}"
		"$2" "$work/entry"
		mv "$work/entry" "$1"
	fi
	exec {lock}>&-
}

# Unpacks the newest kernel of the chosen series into the folder $1, using apt
# state of its own. The cloud flavours lack 9p, so it takes the generic one.
build_kernel() {
	local release=bookworm meta=linux-image-$arch apt=$work/apt package
	case $kernel in
	5.10) release=bullseye ;;
	6.12*) meta=linux-image-6.12-$arch${kernel#6.12} ;;
	esac
	rm -rf "$apt"
	mkdir -p "$apt"/{lists/partial,parts} "$1"
	touch "$apt/status"
	sources "$release" >"$apt/sources.list"
	local options=(
		-o "Dir::State=$apt" -o "Dir::State::status=$apt/status" -o "Dir::Cache=$apt"
		-o "Dir::Etc::sourcelist=$apt/sources.list" -o "Dir::Etc::sourceparts=$apt/parts"
		-o "APT::Architecture=$arch" -o "APT::Architectures=$arch"
	)
	quietly apt-get "${options[@]}" --error-on=any update
	package=$(apt-cache "${options[@]}" depends "$meta" | awk '/Depends: linux-image/ { print $2 }')
	quietly env -C "$apt" apt-get "${options[@]}" download "$package"
	dpkg-deb -x "$apt"/*.deb "$1"
	[[ -d $1/lib ]] || ln -s usr/lib "$1/lib"
	echo "${package#linux-image-}" >"$1/version"
	mv "$1"/boot/vmlinuz-* "$1/vmlinuz"
	quietly depmod -b "$1" "$(<"$1/version")"
	[[ $arch != amd64 ]] || return 0
	quietly env -C "$apt" apt-get "${options[@]}" download busybox-static
	dpkg-deb -x "$apt"/busybox*.deb "$apt/busybox"
	cp "$apt/busybox/bin/busybox" "$1"
}

# Writes an ext4 image of Debian 12 with the chosen packages to the file $1.
build_root() {
	((EUID == 0)) || die "building a root image needs root"
	local tree=$work/tree
	sources bookworm >"$work/sources.list"
	quietly unshare --mount mmdebstrap --mode=root --variant=apt --include="$packages" \
		bookworm "$tree" "$work/sources.list"
	rm -f "$tree"/etc/apt/sources.list "$tree"/etc/apt/sources.list.d/* "$tree/etc/resolv.conf"
	echo guest >"$tree/etc/hostname"
	echo '127.0.0.1 localhost guest' >"$tree/etc/hosts"
	# Logins and periodic jobs would only slow the boot and disturb the command.
	quietly systemctl --root="$tree" mask getty.target e2scrub_reap.service \
		{apt-daily,apt-daily-upgrade,dpkg-db-backup,e2scrub_all,fstrim}.timer
	quietly mkfs.ext4 -q -E lazy_itable_init=0 -d "$tree" "$1" 8G
	rm -rf --one-file-system "$tree"
}

# The same for arm64. Packages' own scripts would take many minutes under emulation, so this does
# the little of their work that a guest needs.
unpack_root() {
	((EUID == 0)) || die "building a root image needs root"
	local tree=$work/tree
	# shellcheck disable=SC2086 # The list is split on purpose.
	quietly "$machine/../../../packaging/arm64/unpack" "$tree" '?essential' ${packages//,/ }
	cp "$tree/usr/share/base-passwd/passwd.master" "$tree/etc/passwd"
	cp "$tree/usr/share/base-passwd/group.master" "$tree/etc/group"
	cp "$tree/usr/share/libc-bin/nsswitch.conf" "$tree/etc"
	quietly systemd-sysusers --root="$tree"
	quietly systemd-sysusers --root="$tree" --inline 'u postgres - - /var/lib/postgresql /bin/sh'
	systemd-id128 new >"$tree/etc/machine-id"
	echo guest >"$tree/etc/hostname"
	echo '127.0.0.1 localhost guest' >"$tree/etc/hosts"
	ln -s /usr/lib/jvm/default-java/bin/java "$tree/usr/bin/java"
	ln -s php8.2 "$tree/usr/bin/php"
	ln -s mawk "$tree/usr/bin/awk"
	ln -s /run "$tree/var/run"
	mkdir -p "$tree/etc/php/8.2/cli/conf.d"
	cp "$tree/usr/share/php8.2-opcache/opcache/opcache.ini" "$tree/etc/php/8.2/cli/conf.d"
	quietly systemctl --root="$tree" mask getty.target systemd-{firstboot,logind,binfmt}.service
	quietly mkfs.ext4 -q -E lazy_itable_init=0 -d "$tree" "$1" 8G
	rm -rf --one-file-system "$tree"
}

# Writes an initramfs with `init` and the modules that it needs.
build_initramfs() {
	local tree=$work/initramfs version path name
	version=$(<"$kernel_dir/version")
	mkdir -p "$tree"/{bin,dev,modules,root}
	if [[ $arch == amd64 ]]; then cp "$(command -v busybox)" "$tree/bin"; else cp "$kernel_dir/busybox" "$tree/bin"; fi
	modprobe -C /dev/null -d "$kernel_dir" -S "$version" -a --show-depends "${BOOT_MODULES[@]}" |
		awk '$1 == "insmod" && !seen[$2]++ { print $2 }' |
		while read -r path; do
			name=$(basename "$path" .xz)
			xz -dcf "$path" >"$tree/modules/$name"
			echo "$name" >>"$tree/modules/order"
		done
	cp "$machine/init" "$tree"
	(cd "$tree" && find . | cpio --quiet -o -H newc -R 0:0) >"$work/initrd"
}
