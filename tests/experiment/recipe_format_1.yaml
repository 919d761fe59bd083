format: 1
labels:
  1:
    borrow_topology: {low: 0.1, high: 0.9}
    hysteresis: {low: 0.25, high: 0.6}
    cut_bridges:
      measured: {betti_matching_error: 8 -> 5.5, Dice: 0.9414 -> 0.9413, cases: "2 better, 0 worse"}
      radius: 1
    drop_specks: {size: 30}
    close_gaps: {width: 2}
    plug_holes: {radius: 2}
    fill_cavities: {size: 8}
  2: {}
tuned: {metric: betti_matching_error, cases: 2, max_dice_loss: 0.01}
