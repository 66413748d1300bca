#!/bin/sh
# Builds model.engine on this board, and keeps it only if it passes the self-test. Arguments go on to trtexec.
# TRTEXEC and PYTHON name those programs, where they are not JetPack's own.
set -eu
cd "$(dirname "$0")"

trtexec=${TRTEXEC:-$(command -v trtexec || echo /usr/src/tensorrt/bin/trtexec)}
if ! command -v "$trtexec" >/dev/null; then
    echo "error: $trtexec: not found; run this on the Jetson, with JetPack's TensorRT installed" >&2
    exit 1
fi
help=$("$trtexec" --help 2>&1) || true

# Before 8.4 the default workspace is 16 MiB, too little for the fast kernels. TensorRT 10 refuses the option.
case $help in
    *--memPoolSize*) workspace= ;;
    *) workspace=--workspace=512 ;;
esac
case " $*" in *" --workspace="*) workspace= ;; esac # trtexec refuses an option that is given twice

# From TensorRT 11 the precision is in the graph, and --fp16 and --int8 are refused.
model=model.onnx precision="@PRECISION@"
case $help in
    *"[TensorRT v1"[1-9]*) in_graph=yes ;;
    *--fp16*) in_graph=no ;;
    *) in_graph=yes ;;
esac
case $in_graph:$precision in
    yes:--int8*) precision= ;;
    yes:--fp16)
        precision=
        if [ -e model.fp16.onnx ]; then
            model=model.fp16.onnx
        else
            echo "note: this engine is FP32. For FP16 in this TensorRT, write the folder with --board orin or thor." >&2
        fi
        ;;
esac

draft=.partial.engine
trap 'rm -f "$draft"' EXIT
trap 'exit 1' HUP INT TERM
"$trtexec" --onnx=$model --saveEngine="$draft" $precision $workspace "$@"
"${PYTHON:-python3}" selftest.py --model "$draft"
mv "$draft" model.engine
echo "Built model.engine. Next: python3 run.py VIDEO --out boxes.jsonl"
