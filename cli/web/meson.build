page_files = files(
  'page/analysis.js',
  'page/api.js',
  'page/axis.js',
  'page/breakdown.js',
  'page/commands.js',
  'page/dom.js',
  'page/downloads.js',
  'page/findings.js',
  'page/flame_canvas.js',
  'page/flame_colours.js',
  'page/flame_detail.js',
  'page/flame_panel.js',
  'page/flame_tree.js',
  'page/format.js',
  'page/fragment.js',
  'page/functions.js',
  'page/heatmap.js',
  'page/holes.js',
  'page/icon.svg',
  'page/index.html',
  'page/lane.js',
  'page/lane_query.js',
  'page/live_status.js',
  'page/main.js',
  'page/page.css',
  'page/pane.js',
  'page/pointer.js',
  'page/scope.js',
  'page/search.js',
  'page/series.js',
  'page/source.js',
  'page/table.js',
  'page/theme.css',
  'page/theme.js',
  'page/thread_canvas.js',
  'page/threads.js',
  'page/time_fields.js',
  'page/timeline.js',
  'page/toolbar.js',
  'page/zone.js',
)
saved_page = custom_target(
  input: [page_files, 'page/saved.html', 'page/saved.js'],
  output: 'saved.html',
  command: [find_program('bundle.py'), '@INPUT@'],
  capture: true,
)
asset_sources = []
foreach name, input : {'page_files': page_files, 'saved_page': saved_page}
  asset_sources += custom_target(
    input: input,
    output: name + '.c',
    command: [embed, name, '@INPUT@'],
    capture: true,
  )
endforeach

# serve loads it when it runs.
libmicrohttpd = dependency('libmicrohttpd', version: '>= 0.9.75').partial_dependency(compile_args: true)
web_dependencies = [formats, threads, libmicrohttpd]
web = declare_dependency(
  link_with: static_library(
    'web',
    files(
      'access.c',
      'api.c',
      'calls_route.c',
      'download.c',
      'flame_html.c',
      'flame_json.c',
      'host.c',
      'http_library.c',
      'listener.c',
      'question.c',
      'reply.c',
      'response.c',
      'server.c',
      'search_route.c',
      'source_route.c',
      'threads_route.c',
      'window.c',
    ),
    asset_sources,
    dependencies: web_dependencies,
  ),
  dependencies: web_dependencies,
)
