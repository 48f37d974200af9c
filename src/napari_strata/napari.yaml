name: napari-strata
display_name: Strata
categories: ["IO", "Visualization", "Segmentation"]
contributions:
  commands:
    - id: napari-strata.read
      title: Open a spatial section
      python_name: napari_strata.gui.reader:get_reader
    - id: napari-strata.write
      title: Save a spatial section
      python_name: napari_strata.gui.writer:write_layers
    - id: napari-strata.simulated
      title: Open the simulated section
      python_name: napari_strata.gui.samples:simulated
    - id: napari-strata.mouse_brain
      title: Open the Visium mouse brain
      python_name: napari_strata.gui.samples:mouse_brain
    - id: napari-strata.strata
      title: Every step, in order
      python_name: napari_strata.gui.strata_dock:StrataDock
    - id: napari-strata.section
      title: Open and save a spatial section
      python_name: napari_strata.gui.steps.section.dock:SectionDock
    - id: napari-strata.view
      title: Colour the spots of a section
      python_name: napari_strata.gui.steps.view.dock:ViewDock
    - id: napari-strata.rank
      title: Rank embeddings
      python_name: napari_strata.gui.steps.rank.dock:RankDock
    - id: napari-strata.domains
      title: Find tissue domains
      python_name: napari_strata.gui.steps.domains.dock:DomainsDock
    - id: napari-strata.genes
      title: Find marker genes
      python_name: napari_strata.gui.steps.genes.dock:GenesDock
    - id: napari-strata.judge
      title: Judge tissue domains
      python_name: napari_strata.gui.steps.judge.dock:JudgeDock
    - id: napari-strata.map_cells
      title: Map cells onto a section
      python_name: napari_strata.gui.steps.mapping.dock:MapCellsDock
    - id: napari-strata.compare
      title: Compare the conditions of a study
      python_name: napari_strata.gui.steps.compare.dock:CompareDock
  readers:
    - command: napari-strata.read
      filename_patterns: ["*.h5ad", "*.zarr", "*.xenium", "*matrix.h5", "*.gem", "*.csv", "*.tsv", "*.txt", "*.xlsx", "*.parquet", "*.gz", "*.zip", "*.tar", "*.tgz", "*.gef", "*.rds", "*.rda", "*.RData", "*.qs", "*.h5seurat", "*.cloupe"]
      accepts_directories: true
  writers:
    - command: napari-strata.write
      display_name: Section, as AnnData or SpatialData
      layer_types: ["image*", "points*", "vectors*", "shapes*"]
      filename_extensions: [".h5ad", ".zarr"]
  sample_data:
    - command: napari-strata.simulated
      key: simulated
      display_name: Simulated section
    - command: napari-strata.mouse_brain
      key: mouse_brain
      display_name: Visium mouse brain (downloads from 10x Genomics)
  widgets:
    - command: napari-strata.strata
      display_name: Strata
    - command: napari-strata.section
      display_name: Section
    - command: napari-strata.view
      display_name: View
    - command: napari-strata.rank
      display_name: Rank
    - command: napari-strata.domains
      display_name: Domains
    - command: napari-strata.genes
      display_name: Genes
    - command: napari-strata.judge
      display_name: Judge
    - command: napari-strata.map_cells
      display_name: Map cells
    - command: napari-strata.compare
      display_name: Compare
  menus:
    napari/layers/data:
      - command: napari-strata.section
    napari/layers/visualize:
      - command: napari-strata.strata
      - command: napari-strata.view
    napari/layers/measure:
      - command: napari-strata.rank
      - command: napari-strata.genes
      - command: napari-strata.judge
      - command: napari-strata.compare
    napari/layers/segment:
      - command: napari-strata.domains
    napari/layers/register:
      - command: napari-strata.map_cells
