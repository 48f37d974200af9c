# Writes this folder's files with the real packages, from simulated counts: Rscript make.R, under each version.
# Gene g has (g * c) %% 5 counts in cell c. The picture is white, with a red pixel under each spot.
counts <- outer(1:12, 1:20, function(g, c) (g * c) %% 5 + (g == 1))
dimnames(counts) <- list(paste0("Gene", 1:12), paste0("spot", 1:20, "-1"))
counts <- as(Matrix::Matrix(counts, sparse = TRUE), "CsparseMatrix")
row <- rep(0:3, each = 5)
col <- 2 * rep(0:4, 4) + row %% 2
x <- 205 + 50 * col
y <- 55 + round(86.6 * row)
kind <- factor(rep(c("tumeur dense", "stroma é", NA, "stroma é"), 5), c("tumeur dense", "stroma é"))
pca <- cbind(PC_1 = 1:20 / 2, PC_2 = 20:1)
rownames(pca) <- colnames(counts)
picture <- array(1, c(40, 80, 3))
picture[cbind(rep(y %/% 10 + 1, 2), rep(x %/% 10 + 1, 2), rep(2:3, each = 20))] <- 0

dir.create(spatial <- file.path(tempdir(), "spatial"))
png::writePNG(picture, png <- file.path(spatial, "tissue_lowres_image.png"))
writeLines(
  '{"spot_diameter_fullres": 60, "fiducial_diameter_fullres": 90, "tissue_hires_scalef": 0.3, "tissue_lowres_scalef": 0.1}',
  file.path(spatial, "scalefactors_json.json")
)
write.table(
  data.frame(colnames(counts), 1, row, col, y, x), file.path(spatial, "tissue_positions_list.csv"),
  sep = ",", row.names = FALSE, col.names = FALSE, quote = FALSE
)

if (requireNamespace("Seurat", quietly = TRUE)) {
  library(Seurat)
  visium <- function(name) {
    object <- CreateSeuratObject(counts, assay = "Spatial", meta.data = data.frame(kind, row.names = colnames(counts)))
    image <- Read10X_Image(spatial)[Cells(object)]
    DefaultAssay(image) <- "Spatial"
    object[[name]] <- image
    object[["pca"]] <- CreateDimReducObject(pca, key = "PC_", assay = "Spatial")
    object
  }
  object <- NormalizeData(visium("slice1"), verbose = FALSE)
  object[["integrated"]] <- CreateAssayObject(data = as.matrix(counts[1:5, ]) - 2)
  DefaultAssay(object) <- "integrated"
  object@misc <- list(bytes = as.raw(1:9), code = compiler::cmpfun(function(a) stop(file.create("ran"))))
  saveRDS(object, sprintf("seurat_%s.rds", packageVersion("Seurat")[1, 1:2]))

  if (packageVersion("Seurat") >= "5.4") {
    pair <- merge(visium("a"), subset(visium("b"), features = rownames(counts)[-2]), add.cell.ids = c("a", "b"))
    saveRDS(pair, "seurat_merged.rds", compress = "xz")
    cells <- CreateSeuratObject(counts, assay = "Xenium")
    cells[["Xenium"]] <- split(cells[["Xenium"]], f = rep(c("odd", "even"), 10))
    Idents(cells) <- rep(c("left", "right"), each = 10)
    centroids <- CreateCentroids(data.frame(x, y, cell = colnames(counts))[20:1, ])
    cells[["fov"]] <- CreateFOV(list(centroids = centroids), type = "centroids", assay = "Xenium")
    cells[["zoom"]] <- subset(cells[["fov"]], cells = colnames(counts)[1:5])
    reference <- CreateSeuratObject(counts[, 1:7])
    save(cells, reference, x, file = "workspace.rda")
  }
} else {
  library(SpatialExperiment)
  experiment <- SpatialExperiment(
    list(logcounts = log1p(counts), counts = as.matrix(counts)), sample_id = "a",
    colData = DataFrame(kind, array_row = row, array_col = col, run = Rle(rep(1:2, each = 10))),
    rowData = DataFrame(gene_ids = paste0("ENSG", 1:12)), reducedDims = list(PCA = pca),
    spatialCoords = cbind(pxl_col_in_fullres = x, pxl_row_in_fullres = y)
  )
  experiment <- addImg(experiment, imageSource = png, scaleFactor = 0.1, sample_id = "a", image_id = "lowres")
  saveRDS(experiment, "spatial_experiment.rds", compress = "bzip2")
  cells <- SingleCellExperiment(list(counts = counts), colData = DataFrame(kind))
  saveRDS(cells, "single_cell_experiment.rds", version = 2, compress = FALSE)
  counts(cells) <- HDF5Array::writeHDF5Array(counts, "/tmp/counts.h5", with.dimnames = TRUE)
  saveRDS(cells, "on_disk.rds")
}
