"""`nnUNetTrainerTopo`: wires the experiment, the objective and the guards into nnU-Net's hooks."""

import random
import tempfile
import time
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from nnunetv2.configuration import default_num_processes
from nnunetv2.training.lr_scheduler.polylr import PolyLRScheduler
from nnunetv2.training.nnUNetTrainer.nnUNetTrainer import nnUNetTrainer
from torch import Tensor

from nnunet_topo.cores import usable_cores
from nnunet_topo.errors import InputError
from nnunet_topo.experiment import storage
from nnunet_topo.files import written_aside
from nnunet_topo.losses import Objective
from nnunet_topo.losses.batch import Convention
from nnunet_topo.networks.refinement import Refinement
from nnunet_topo.planning.auto import REASONS_KEY
from nnunet_topo.planning.dataset import Json, Preprocessed
from nnunet_topo.training.epoch_log import EpochLog, TermMeans
from nnunet_topo.training.final_validation import draw_distance, write_metrics
from nnunet_topo.training.finite import check_images, check_weights
from nnunet_topo.training.network import build_network
from nnunet_topo.training.run_folder import Switch, plans_for_run, set_earlier_run_aside
from nnunet_topo.training.topology_validation import TopologyValidation
from nnunet_topo.training.trust import WithResamplingDamage, with_trust

_SECONDS_BETWEEN_CHECKPOINTS = 600
_TOPOLOGY_SHARE = 0.005  # of an epoch's time
_CUDA = torch.device("cuda")


class nnUNetTrainerTopo(nnUNetTrainer):
    """Trains the experiment in the plans; for whatever they leave unsaid, `auto`."""

    output_folder_base: str
    switch = Switch()

    def __init__(
        self, plans: Json, configuration: str, fold: int, dataset_json: Json, device: torch.device = _CUDA
    ) -> None:
        lacks_gpu = device.type == "cuda" and not torch.cuda.is_available()
        if lacks_gpu:
            device = torch.device("cpu")
        if device.type == "cpu":  # nnU-Net takes every core of the machine, even those that the job was not given
            torch.set_num_threads(usable_cores())
        self.data = Preprocessed(plans, configuration, dataset_json)
        plans = plans_for_run(self.data, type(self).__name__, self.switch)
        super().__init__(plans, configuration, fold, dataset_json, device)
        if lacks_gpu:
            self.print_to_log_file("WARNING: PyTorch sees no CUDA device, so this run trains on the CPU.")
        self.experiment = storage.from_configuration(self.configuration_manager.configuration, "plans")
        training = self.experiment.training
        self.num_epochs = training.epochs
        self.num_iterations_per_epoch = training.iterations_per_epoch
        self.num_val_iterations_per_epoch = training.validation_iterations
        self.initial_lr = training.learning_rate
        self._convention = Convention(
            self.label_manager.has_regions,
            self.label_manager.ignore_label,
            self.configuration_manager.batch_dice,
            self.is_ddp,
        )
        self._uses_trust = not self.experiment.loss.is_stock()
        self._step, self._steps_since_start, self._term_means = 0, 0, TermMeans()
        self._is_held = False
        self._topology = TopologyValidation(self._convention)
        self._seed()

    def _seed(self) -> None:
        if self.experiment.training.seed is not None:
            entropy = [self.experiment.training.seed, self.local_rank, self.current_epoch]
            seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
            for set_seed in (random.seed, np.random.seed, torch.manual_seed):
                set_seed(seed)

    # Network, loss and data

    build_network_architecture = staticmethod(build_network)

    @cached_property
    def objective(self) -> Objective:
        """Built on first use, so that `--val` needs no VGG weights."""
        training = self.experiment.training
        return Objective(
            self.experiment.loss,
            **asdict(self._convention),
            supervision_depth=training.supervision_depth,
            full_precision=training.precision == "full",
        )

    def configure_optimizers(self) -> tuple[Any, Any]:
        if self.experiment.training.optimiser == "sgd":
            return super().configure_optimizers()
        adam = torch.optim.Adam(self.network.parameters(), self.initial_lr)
        return adam, PolyLRScheduler(adam, self.initial_lr, self.num_epochs)

    def _build_loss(self) -> Any:
        return self._loss

    def _loss(self, output: Any, target: list[Tensor]) -> Tensor:
        if not self.network.training:
            self._topology.observe(output[0], target[0])
        has_trust = len(target) > len(self._get_deep_supervision_scales())
        return self.objective(output, target[0], target[-1] if has_trust else None)

    def get_training_transforms(self, *args: Any, **kwargs: Any) -> Any:
        transforms = nnUNetTrainer.get_training_transforms(*args, **kwargs)
        return with_trust(transforms, self.is_cascaded) if self._uses_trust else transforms

    def get_validation_transforms(self, *args: Any, **kwargs: Any) -> Any:
        transforms = nnUNetTrainer.get_validation_transforms(*args, **kwargs)
        return with_trust(transforms, self.is_cascaded) if self._uses_trust else transforms

    def get_tr_and_val_datasets(self) -> Any:
        datasets = super().get_tr_and_val_datasets()
        return [WithResamplingDamage(cases, self.data) for cases in datasets] if self._uses_trust else datasets

    # The course of training

    def _progress_at(self, step: int) -> float:
        return step / (self.num_epochs * self.num_iterations_per_epoch)

    def _set_passes(self, progress: float) -> None:
        if self.experiment.refinement.passes > 1:
            wrapper = next(module for module in self.network.modules() if isinstance(module, Refinement))
            wrapper.passes = self.experiment.refinement.passes_at(progress)

    def _set_progress(self, progress: float, is_held: bool = False) -> None:
        self.objective.progress = 0 if is_held else progress
        self._set_passes(progress)

    def _rehearse_the_end(self, batch: Json) -> None:
        """Go forward and backward as the last step will, so that a lack of memory shows now and not days later."""
        self._set_progress(1.0)
        self.optimizer.zero_grad()
        with torch.autocast(self.device.type, enabled=self.device.type == "cuda"):
            loss = self._loss(self.network(batch["data"].to(self.device)), [x.to(self.device) for x in batch["target"]])
        loss.backward()  # the next step discards these gradients

    def on_train_start(self) -> None:
        self.objective.progress = self.current_epoch / self.num_epochs  # refuses missing weights before anything moves
        if not self.was_initialized:
            self.initialize()
        fold, run = Path(self.output_folder), Path(self.output_folder_base)
        if self.local_rank == 0:
            for torn in fold.glob(".*.checkpoint_*.pth"):  # left by a run that was killed while saving
                torn.unlink()
            if not self.current_epoch and (kept := set_earlier_run_aside(fold, Path(self.log_file))):
                self.print_to_log_file(f"This fold was trained before. That model is kept in {kept}")
        self._seed()
        # nnU-Net rewrites plans.json in place, and all folds need that file. Let it write aside.
        with tempfile.TemporaryDirectory(dir=run, prefix=".") as aside:
            self.output_folder_base = aside
            super().on_train_start()
            self.output_folder_base = str(run)
            for file in Path(aside).iterdir():
                file.replace(run / file.name)
        for reason in self.configuration_manager.configuration.get(REASONS_KEY, ()):
            self.print_to_log_file("auto:", reason)
        self._epoch_log = EpochLog(fold / "topo_progress.csv", self.current_epoch)
        self._saved_at = time.monotonic()
        if self.experiment.training.best_checkpoint == "topology":
            self._best_ema = np.inf  # so that nnU-Net's own rule never saves a best checkpoint

    def on_train_epoch_start(self) -> None:
        super().on_train_epoch_start()
        self._step = self.current_epoch * self.num_iterations_per_epoch
        self._term_means = TermMeans()
        dice, least = self._epoch_log.last_soft_dice(), self.experiment.training.least_dice
        self._is_held = dice is not None and dice < least
        if self._is_held:
            self.print_to_log_file(f"Soft Dice {dice:.2f} is under {least:g}, so the weights are those of the start")

    def train_step(self, batch: Json) -> Json:
        if self._steps_since_start == 1 and self.experiment.refinement.passes > 1:
            self._rehearse_the_end(batch)  # only now does the optimiser's state take its memory
        self._steps_since_start += 1
        self._set_progress(self._progress_at(self._step), self._is_held)
        result = super().train_step(batch)
        self._check_finite(result, batch)
        self._term_means.add(self.objective)
        self._step += 1
        return result

    def validation_step(self, batch: Json) -> Json:
        result = super().validation_step(batch)
        self._check_finite(result, batch)
        return result

    def on_validation_epoch_end(self, val_outputs: list[Json]) -> None:
        super().on_validation_epoch_end(val_outputs)
        dice = self.logger.get_value("mean_fg_dice", step=None)
        if np.isnan(dice[-1]):  # nothing to score this epoch; a NaN would stay in the running mean for good
            dice.pop()
            self.logger.get_value("ema_fg_dice", step=None).pop()
            self.logger.log("mean_fg_dice", dice[-1] if dice else 0.0, self.current_epoch)

    def on_epoch_end(self) -> None:
        fold, is_last = Path(self.output_folder), self.current_epoch == self.num_epochs - 1
        seconds = time.time() - self.logger.get_value("epoch_start_timestamps", step=-1)
        dice = float(self.logger.get_value("mean_fg_dice", step=-1))
        is_best = self._epoch_log.add(
            self.current_epoch, self._term_means.row(), dice, self._topology.betti_f1(_TOPOLOGY_SHARE * seconds)
        )
        for line in self._epoch_log.describe_last():
            self.print_to_log_file(line)
        if self.experiment.refinement.passes > 1:
            passes = self.experiment.refinement.passes_at(self._progress_at(self._step - 1))
            self.print_to_log_file("Refinement passes:", passes)
        if self.local_rank == 0:
            self._epoch_log.save(plot_now=is_last)
        if is_best and self.experiment.training.best_checkpoint == "topology":
            self.print_to_log_file("New best running score")
            self.save_checkpoint(str(fold / "checkpoint_best.pth"))
        if not is_last and time.monotonic() - self._saved_at > _SECONDS_BETWEEN_CHECKPOINTS:
            self.save_checkpoint(str(fold / "checkpoint_latest.pth"))
            self._saved_at = time.monotonic()
        super().on_epoch_end()

    def perform_actual_validation(self, save_probabilities: bool = False) -> None:
        self._set_passes(1.0)
        super().perform_actual_validation(save_probabilities)
        if self.local_rank != 0:
            return
        cases = self.do_split()[1]
        if self.experiment.network.architecture == "dual_head":
            draw_distance(self, cases[0], self._convention)
        try:
            mean = write_metrics(self, cases, workers=min(default_num_processes, usable_cores()))
        except InputError as error:  # such as a format that only a custom reader knows; the training stands
            self.print_to_log_file(f"WARNING: topo_summary.json was not written. {error}")
        else:
            self.print_to_log_file(f"Mean Validation Betti matching error: {mean['betti_matching_error']:.1f}")

    # Guards

    def save_checkpoint(self, filename: str) -> None:
        check_weights(self.network)
        if self.local_rank != 0 or self.disable_checkpointing:
            super().save_checkpoint(filename)
            return
        with written_aside(Path(filename)) as aside:
            super().save_checkpoint(str(aside))

    def _check_finite(self, result: Json, batch: Json) -> None:
        """A stray overflow in fp16 is skipped by the gradient scaler. Bad input and lost weights are not."""
        if not np.isfinite(result["loss"]):
            check_images(batch)
            check_weights(self.network)
