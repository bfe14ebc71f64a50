#!/usr/bin/env bash
# Trains a face model like the shipped one, into the folder `model`. It wants a GPU, with KERAS_BACKEND=jax.
# Run it in the folder that data/README.md describes, and run it again to resume.
# STEPS, BATCH and FAR replace the number of steps, the faces in each, and the lowest false-accept rate.
# Arguments go to both training stages.
set -euo pipefail
steps=${STEPS:-30000}

python "$(dirname "$0")/arrange.py"
prepare() { faceverify train prepare "$1" --out "packs/$2" --aside "${@:3}"; }
prepare people/celeba celeba 0.05
prepare people/fiw fiw 0.1
prepare people/vgg vgg 0.15
prepare UTKFace utk 0.2 --unlabelled
prepare WIDER_train/images wider 0 --unlabelled
prepare RWMFD_part_1 rmfd 0.4 --unlabelled
prepare people/fairface fairface 0.1 --unlabelled

# The teacher recognises the people on whom figures are reported, so that they are left out of every pack.
packs=(packs/{celeba,fiw,vgg,utk,wider,rmfd,fairface})
shared=("${packs[@]}" --teacher w600k_mbf.onnx --blends 0.75 --batch "${BATCH:-2048}" --minutes 100000 "$@")
for reported in lfw mfr2 people/fiw-report people/vgg-report; do
  prepare $reported "${reported#*/}" 0
  shared+=(--exclude "packs/${reported#*/}")
done

faceverify train classifier "${shared[@]}" --out runs/classifier --architecture vgg16-face-wide --steps "$steps" \
  --rate 0.007 --decay 0.85
# Batches of look-alikes would skew batch normalisation, so it is frozen.
faceverify train siamese "${shared[@]}" --out runs/siamese --start-from runs/classifier --steps $((1 + steps / 125)) \
  --rate 0.0003 --decay 0.9 --freeze block1 --freeze '*_norm'
faceverify train export runs/siamese "${packs[@]}" --out model --far "${FAR:-0.001}" \
  --licence "Non-commercial research only, as are its teacher and most of its training photos"
