# Added to a model's defaults when it trains on the synthetic demo set.
imgsz: 128
epochs: 10
warmup_epochs: 1
close_mosaic: 3
scale: 0.25
