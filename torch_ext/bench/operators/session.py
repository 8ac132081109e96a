"""Chooses who takes each case, and gathers the rows in a report."""

import os
from collections.abc import Iterable

import torch

from torch_ext.bench.harness.case import Case
from torch_ext.bench.harness.measure import Row
from torch_ext.bench.harness.peers import CPU_COPY, EXT, PEERS_OF_TARGET
from torch_ext.bench.harness.tables import cpu_name
from torch_ext.bench.harness.team import Team
from torch_ext.bench.operators.cases import BASIC_CASES, Kind
from torch_ext.bench.operators.report import Report

WORKER = "torch_ext.bench.operators.worker"


class Session:
    def __init__(self, team: Team, peers: Iterable[str] | None = None) -> None:
        """Starts the named peers, or else all that suit the target."""
        self._team = team
        load_average, target = os.getloadavg()[0], team.facts[EXT]["target"]
        suitable = {peer.name: peer for peer in PEERS_OF_TARGET[target]}
        names = dict.fromkeys(suitable if peers is None else peers)
        team.invite(suitable[name] for name in names if name in suitable)
        for name in names:
            if name not in suitable:
                team.unavailable[name] = f"it is no peer of the {target} target"
        self.report = Report(
            target=target,
            device_name=team.facts[EXT]["device_name"],
            cpu_name=cpu_name(),
            torch_version=torch.__version__,
            threads=team.threads,
            rounds=team.rounds,
            load_average=load_average,
            peers=team.peers,
            unavailable=team.unavailable,
        )

    def measure(self, case: Case, size: int, compile_all: bool) -> Row:
        """Without `compile_all`, torch.compile gets only the chains."""
        compiles = compile_all or case.kind == Kind.CHAIN
        compiles &= case in BASIC_CASES or case.kind == Kind.WORKLOAD
        takers = [
            peer
            for peer in self._team.peers
            if (compiles or not peer.compiled) and (peer != CPU_COPY or case.kind == Kind.STREAM)
        ]
        self.report.rows.append(row := self._team.measure(case, size, takers))
        return row
