#!/usr/bin/env bash
# Trains both shipped models. Run it in the folder that data/README.md describes; run it again to resume.
set -euo pipefail
recipes="$(dirname "$0")"
models="$recipes/../../../faceverify/models"
yunet=yunet_n_dynamic.onnx

python "$recipes/arrange_celeba.py" identity_CelebA.txt celeba img_align_celeba
faceverify train prepare celeba --out packs/celeba --detector $yunet
faceverify train prepare UTKFace --out packs/utk --detector $yunet --unlabelled --aside 0.2
faceverify train prepare WIDER_train/images --out packs/wider --detector $yunet --unlabelled --aside 0
faceverify train prepare lfw --out packs/lfw --detector $yunet --aside 0

licence="Non-commercial research only: trained on WIDER FACE, CelebA and UTKFace"
detector=(faceverify train detector --scenes WIDER_train/images --boxes wider_face_train_bbx_gt.txt
  --portraits packs/celeba --portraits packs/utk --negatives negatives --teacher $yunet --licence "$licence" --minutes 600)
"${detector[@]}" --out runs/detector1 --steps 1425
"${detector[@]}" --out runs/detector2 --steps 10000 --start-from runs/detector1 --seed 1 --rate 0.009 --decay 0.9
cp runs/detector2/model/* "$models/detector/"

# UTKFace is given twice, to weigh the ages and ethnicities that CelebA lacks.
faces=(packs/celeba packs/utk packs/utk packs/wider --teacher MobileFaceNet.onnx --exclude packs/lfw --minutes 600)
faceverify train classifier packs/celeba packs/utk packs/wider --teacher MobileFaceNet.onnx --exclude packs/lfw \
  --minutes 600 --out runs/classifier1 --steps 2359 --decay 0
faceverify train classifier "${faces[@]}" --out runs/classifier2 --start-from runs/classifier1 --steps 4648 \
  --seed 1 --rate 0.009 --decay 1
faceverify train siamese "${faces[@]}" --out runs/siamese --start-from runs/classifier2 --steps 288 \
  --seed 2 --rate 0.0012 --decay 0.9 --loss triplet
faceverify train export runs/siamese packs/celeba --out "$models/vgg16-face" --headroom 3 \
  --licence "Non-commercial research only: trained on CelebA, UTKFace and WIDER FACE"
