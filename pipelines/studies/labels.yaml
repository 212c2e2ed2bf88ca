# What real labels are worth, from none to all. On IAM, 1 and 5% are under 1,000 lines, so they get three subsets.
runs:
  adapted: {command: adapt, model: pretrain, recipe: adapt}
  tuned-1: {command: finetune, model: pretrain, recipe: few, percent: 1, repeats: 3}
  tuned-5: {command: finetune, model: pretrain, recipe: few, percent: 5, repeats: 3}
  forms-5: {command: finetune, model: pretrain, recipe: few, percent: 5, repeats: 3, whole_pages: true}
  tuned-20: {command: finetune, model: pretrain, recipe: few, percent: 20}
  tuned-40: {command: finetune, model: pretrain, recipe: few, percent: 40}
  tuned-60: {command: finetune, model: pretrain, recipe: few, percent: 60}
  tuned-80: {command: finetune, model: pretrain, recipe: few, percent: 80}
  tuned-100: {command: finetune, model: pretrain, recipe: few}
  # Each control has the network, the lines and the steps of its model.
  scratch-1: {command: train, model: tuned-1, recipe: control, percent: 1, repeats: 3}
  scratch-5: {command: train, model: tuned-5, recipe: control, percent: 5, repeats: 3}
  scratch-20: {command: train, model: tuned-20, recipe: control, percent: 20}
  scratch-100: {command: train, model: tuned-100, recipe: control}

tables:
  - title: Pretrained on synthetic lines, by real data used
    decodings: &both {default: Default, greedy: Greedy}
    rows:
      None: pretrain
      Training images, no labels: adapted
      1%: tuned-1
      5%: tuned-5
      5%, in whole forms: forms-5
      20%: tuned-20
      40%: tuned-40
      60%: tuned-60
      80%: tuned-80
      100%: tuned-100
      100%, the pipeline's long run: finetune
  - title: The same network from scratch
    decodings: *both
    rows: {1%: scratch-1, 5%: scratch-5, 20%: scratch-20, 100%: scratch-100}
