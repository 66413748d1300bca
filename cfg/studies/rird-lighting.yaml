# Table 5 of the RIRD-YOLOv3 paper: MDR and TDA with and without restoration, in three kinds of light.
#   uod study rird-lighting.yaml --out lighting --data YOUR.yaml
# The paper's grass carp and its training settings are not at hand, so this takes your data and our recipe.
title: RIRD-YOLOv3, restoration by lighting
splits:
  given: # the paper's would be {by: frame, ratio: [7, 3]}, which leaks on video
seeds: [0, 1, 2]
by: lighting # thirds by luminance; a CSV can name the real conditions
models:
  - {label: YOLOv3, model: yolov3-anchor.yaml}
  - {label: RIRD-YOLOv3, model: rird-yolov3.yaml}
