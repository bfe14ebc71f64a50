#!/usr/bin/env bash
# Trains both shipped models. Run it in the folder that data/README.md describes; run it again to resume.
set -euo pipefail
recipes="$(dirname "$0")"
models="$recipes/../../../faceverify/models"
yunet=yunet_n_dynamic.onnx

python "$recipes/arrange_celeba.py" identity_CelebA.txt celeba img_align_celeba
faceverify train prepare celeba --out packs/celeba --detector $yunet
# UTKFace's names hold its makers' estimate of ethnicity. The groups that CelebA lacks get packs of their own.
for group in 1:black 2:asian 3:indian; do
  mkdir -p "UTKFace-${group#*:}"
  ln -sf "$PWD"/UTKFace/*_[01]_"${group%:*}"_* "UTKFace-${group#*:}"
done
for part in "" -black -asian -indian; do
  faceverify train prepare "UTKFace$part" --out "packs/utk$part" --detector $yunet --unlabelled --aside 0.2
  # The last stage goes without a second fifth, on which its loss and the headroom are chosen.
  faceverify train prepare "UTKFace$part" --out "packs/last/utk$part" --detector $yunet --unlabelled --aside 0.4
done
faceverify train prepare WIDER_train/images --out packs/wider --detector $yunet --unlabelled --aside 0
faceverify train prepare lfw --out packs/lfw --detector $yunet --aside 0

licence="Non-commercial research only: trained on WIDER FACE, CelebA and UTKFace"
detector=(faceverify train detector --scenes WIDER_train/images --boxes wider_face_train_bbx_gt.txt
  --portraits packs/celeba --portraits packs/utk --negatives negatives --teacher $yunet --licence "$licence" --minutes 600)
"${detector[@]}" --out runs/detector1 --steps 1425
"${detector[@]}" --out runs/detector2 --steps 10000 --start-from runs/detector1 --seed 1 --rate 0.009 --decay 0.9
cp runs/detector2/model/* "$models/detector/"

# A pack that is named twice weighs twice.
teaching=(--teacher MobileFaceNet.onnx --exclude packs/lfw --minutes 600)
faceverify train classifier packs/{celeba,utk,wider} "${teaching[@]}" --out runs/classifier1 --steps 2359 --decay 0
faceverify train classifier packs/{celeba,utk,utk,wider} "${teaching[@]}" --out runs/classifier2 \
  --start-from runs/classifier1 --steps 4648 --seed 1 --rate 0.009 --decay 1
faceverify train siamese packs/{celeba,utk,utk,wider} "${teaching[@]}" --out runs/siamese1 \
  --start-from runs/classifier2 --steps 288 --seed 2 --rate 0.0012 --decay 0.9 --loss triplet
faceverify train classifier packs/{celeba,wider} packs/utk{,,-black,-black,-asian,-asian,-indian} "${teaching[@]}" \
  --out runs/classifier3 --start-from runs/siamese1 --steps 8800 --seed 3 --rate 0.005 --decay 1 --freeze block1
# Batches of look-alikes would skew batch normalisation, so it is frozen.
faceverify train siamese packs/{celeba,wider} packs/last/utk{,,-black,-black,-asian,-asian,-indian} "${teaching[@]}" \
  --out runs/siamese2 --start-from runs/classifier3 --steps 900 --seed 4 --rate 0.0008 --decay 0.9 --loss contrastive \
  --freeze block1 --freeze '*_norm'
faceverify train export runs/siamese2 packs/celeba --out "$models/vgg16-face" --headroom 6 \
  --licence "Non-commercial research only: trained on CelebA, UTKFace and WIDER FACE"
