data: reef/data.yaml
models: [tiny.yaml]
checkpoint: last
options: {epochs: 25, imgsz: 160, batch: 4, nbs: 4, optimizer: AdamW, lr0: 0.01, warmup_epochs: 0, val: false, box: 1.0}
