store_dependencies = [base, libzstd]
store = declare_dependency(
  link_with: static_library(
    'store',
    files(
      'batch.c',
      'bundle.c',
      'folder.c',
      'format.c',
      'interner.c',
      'layout.c',
      'listing.c',
      'logbook.c',
      'retention.c',
      'rows.c',
      'seal.c',
      'segment.c',
      'sheet.c',
      'sink.c',
      'totals.c',
      'tree.c',
      'tree_codec.c',
      'writer.c',
    ),
    dependencies: store_dependencies,
  ),
  dependencies: store_dependencies,
)
