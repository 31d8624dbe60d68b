config_folder = get_option('prefix') / get_option('sysconfdir') / 'retroprof'
data_folder = get_option('datadir')

unit_settings = {
  'BINDIR': get_option('prefix') / get_option('bindir'),
  'CONFIGDIR': config_folder,
  'CAPABILITIES': ' '.join(
    'CAP_BPF',
    'CAP_CHECKPOINT_RESTORE',
    'CAP_DAC_READ_SEARCH',
    'CAP_PERFMON',
    'CAP_SYSLOG',
    'CAP_SYS_ADMIN',
    'CAP_SYS_PTRACE',
  ),
}
foreach unit : ['retroprof.service', 'retroprof-push.service']
  configure_file(
    input: unit + '.in',
    output: unit,
    configuration: unit_settings,
    install_dir: 'lib/systemd/system',
  )
endforeach

install_data('retroprof.sysusers', rename: 'retroprof.conf', install_dir: 'lib/sysusers.d')
meson.add_install_script(find_program('create-users'))

config_files = files('retroprof.conf', 'push.conf')
foreach file : config_files
  meson.add_install_script(find_program('install-config'), file, config_folder)
endforeach

install_subdir('../docs', strip_directory: true, install_dir: data_folder / 'doc/retroprof')

# These come from the programs' own help, so they cannot drift from it.
if meson.can_run_host_binaries()
  wrapper = find_program('exe_wrapper', required: false)
  emulator = meson.is_cross_build() and wrapper.found() ? ['--', wrapper] : []
  custom_target(
    'manual',
    command: [find_program('manual/generate'), '@OUTDIR@', retroprof, retroprofd, config_files, emulator],
    depend_files: files(
      'manual/completion.bash',
      'manual/completion.zsh',
      'manual/retroprof.1',
      'manual/retroprof.conf.5',
      'manual/retroprofd.8',
    ),
    output: ['retroprof.1', 'retroprof.conf.5', 'retroprofd.8', 'retroprof', '_retroprof'],
    install: true,
    install_dir: [
      get_option('mandir') / 'man1',
      get_option('mandir') / 'man5',
      get_option('mandir') / 'man8',
      data_folder / 'bash-completion/completions',
      data_folder / 'zsh/site-functions',
    ],
  )
  install_symlink(
    'retroprofd',
    pointing_to: 'retroprof',
    install_dir: data_folder / 'bash-completion/completions',
  )
endif
