#!/usr/bin/env bash
# Trains a detector like the shipped one, into `runs/detector/model`.
# Run it in the folder that data/README.md describes, after shipped.sh has made the packs.
set -euo pipefail

faceverify train detector --scenes WIDER_train/images --boxes wider_face_train_bbx_gt.txt \
  --portraits packs/celeba --portraits packs/utk --negatives negatives --teacher yunet_n_dynamic.onnx \
  --out runs/detector --steps 12000 --minutes 10000 --decay 0.9 \
  --licence "Non-commercial research only: trained on WIDER FACE, CelebA and UTKFace"
