# packaging/build-rpm defines release_version and maintainer, and appends the changelog.

# Debian calls the library libinih.so.1 and others libinih.so.0, so a package built there links it in.
%bcond_with static_inih

%global units retroprof.service retroprof-push.service
%global unit_folder /usr/lib/systemd/system
%global debug_package %{nil}
%global _build_id_links none
%global _docdir_fmt %%{NAME}

Name:           retroprof
Version:        %{release_version}
Release:        1
Summary:        Always-on system-wide profiler with a history on each host
Group:          System/Monitoring
License:        MIT%{?with_static_inih: AND BSD-3-Clause}
Packager:       %{maintainer}
Source0:        %{name}-%{version}.tar
ExclusiveArch:  x86_64 aarch64

BuildRequires:  binutils-devel clang gcc java-devel llvm meson python3
BuildRequires:  pkgconfig(inih) pkgconfig(jansson) pkgconfig(libbpf) pkgconfig(libcurl)
BuildRequires:  pkgconfig(libdebuginfod) pkgconfig(libdw) pkgconfig(libelf) pkgconfig(liblzma)
BuildRequires:  pkgconfig(libmicrohttpd) pkgconfig(libsystemd) pkgconfig(libxxhash)
BuildRequires:  pkgconfig(libzstd) pkgconfig(zlib)

# These are loaded at run time, so rpm cannot find them by itself.
Requires:       libcurl.so.4()(64bit)
Requires:       libdebuginfod.so.1()(64bit)
Requires:       libmicrohttpd.so.12()(64bit)
Requires(post): systemd
Recommends:     ca-certificates

%description
retroprof samples the stacks of every process with eBPF, from the kernel
through native code into Java, and keeps weeks of them on the host. It answers
with flame graphs and tables for any past minute, and can feed Pyroscope or an
OpenTelemetry Collector. Programs need no frame pointers, flags, agent or
restart.

Installing this package starts the recording. Removing it keeps the history.

%prep
%setup -q

%build
export CFLAGS='%{optflags} -D_FORTIFY_SOURCE=2' LDFLAGS='-Wl,-z,relro,-z,now'
meson setup --prefix=%{_prefix} --buildtype=plain %{?with_static_inih:-Dstatic_inih=true} build
meson compile -C build -j %{_smp_build_ncpus}

%install
meson install -C build --no-rebuild --strip --destdir %{buildroot}
gzip -9n %{buildroot}%{_mandir}/man?/*
%if %{with static_inih}
cp /usr/share/doc/libinih-dev/copyright LICENSE.inih
%endif

%check
%{buildroot}%{_bindir}/retroprofd --config %{buildroot}%{_sysconfdir}/retroprof/retroprof.conf --check-config

# $1 is how many versions are installed afterwards. systemd is not running where an image is built.
%post
systemd-sysusers retroprof.conf
if [ "$1" = 1 ]; then
	systemctl --quiet --no-reload enable %{units} || :
fi
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload || :
	for unit in %{units}; do
		if systemctl --quiet is-enabled $unit || systemctl --quiet is-active $unit; then
			systemctl restart $unit || :
		fi
	done
fi

%preun
if [ "$1" = 0 ]; then
	if [ -d /run/systemd/system ]; then
		systemctl stop %{units} || :
	fi
	systemctl --quiet --no-reload disable %{units} || :
fi

# The history and the users stay.
%postun
if [ "$1" = 0 ] && [ -d /run/systemd/system ]; then
	systemctl daemon-reload || :
fi

%files
%license LICENSE*
%doc %{_datadir}/doc/retroprof
%dir %{_sysconfdir}/retroprof
%config(noreplace) %{_sysconfdir}/retroprof/*.conf
%{_bindir}/retroprof
%{_bindir}/retroprofd
%{_prefix}/lib/retroprof
%{unit_folder}/retroprof.service
%{unit_folder}/retroprof-push.service
/usr/lib/sysusers.d/retroprof.conf
%{_datadir}/bash-completion/completions/retroprof*
%{_datadir}/zsh/site-functions/_retroprof
%{_mandir}/man[158]/retroprof*
