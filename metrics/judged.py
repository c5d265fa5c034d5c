"""Metrics that call a model."""

from collections.abc import Collection
from typing import Any

from ..clients.judge import rough_tokens
from ..clients.references import resolve, resolve_all
from ..clients.workflow_request import reports_contexts
from ..models.config import default_judge, missing
from ..models.connections import Judge, Workflow
from ..models.errors import BadSetting
from ..models.items import Answer, Item, Score
from ..models.results import Direction, Stage
from ..models.suites import Evaluator
from .base import Bounded, Library, Sample
from .evaluators import Prompt, find_evaluator
from .tokens import normal


class UsesJudge(Bounded):
    limits = ("judge", "evaluator")  # Names: what they stand for is in `identity`.

    judge: str | None = None
    """May be left out when there is only one."""
    _judge_name: str
    _judge: Judge

    def choose_judge(self, library: Library, preferred: str | None = None) -> None:
        name = self.judge or preferred or default_judge(library.judges)
        if name is None:
            raise BadSetting("needs judge: the name of an entry under judges")
        for problem in missing("judge", name, library.judges, "judge"):
            raise problem
        self._judge_name, self._judge = name, library.judges[name]

    def judge_name(self) -> str:
        return self._judge_name


class Judged(UsesJudge):
    """A judge model's score, from 0 to 1, on an evaluator's prompt."""

    evaluator: str
    _evaluator: Evaluator
    _prompt: Prompt

    def prepare(self, library: Library) -> None:
        self._evaluator = find_evaluator(self.evaluator, library.evaluators)
        self._prompt = Prompt(self._evaluator)
        self.choose_judge(library, self._evaluator.judge)

    def stage(self) -> Stage:
        return self._evaluator.stage

    def direction(self) -> Direction:
        return self._evaluator.direction

    def identity(self) -> Any:
        prompts = self._evaluator.model_dump(include={"prompt", "reasoning_prompt", "score_prompt"})
        sampling = self._judge.model_dump(include={"revision", "temperature", "params"}, exclude_defaults=True)
        return [super().identity(), prompts, resolve(self._judge.model), resolve_all(sampling, secrets=False)]

    def variables(self) -> Collection[str]:
        return self._prompt.uses

    def columns(self) -> Collection[str]:
        return self._prompt.columns

    def misfit(self, workflow: Workflow) -> str | None:
        if "contexts" in self._prompt.uses and not reports_contexts(workflow):
            return f"'{self.evaluator}' needs retrieved contexts, and the workflow has no contexts path"
        return None

    def lacks(self, item: Item) -> str | None:
        return self._prompt.lacks(item)

    def prompt_size(self, item: Item) -> int:
        return rough_tokens(self._prompt.render(item, Answer(item.answer or item.question, []))[0])

    async def score(self, sample: Sample) -> Score:
        prompt, material = self._prompt.render(sample.item, sample.answer)
        return await sample.judge(self._judge_name).grade(prompt, material, sample.repeat, sample.usage)


class EmbeddingSimilarity(UsesJudge):
    """The cosine between the embeddings of the answer and the expected answer, from 0 to 1."""

    needs_expected = True

    model: str | None = None
    """An embedding model on the judge's server. By default, the judge's own model."""

    def prepare(self, library: Library) -> None:
        self.choose_judge(library)
        if self._judge.api == "anthropic":
            raise BadSetting("the Anthropic API has no embeddings: name a judge with an OpenAI-compatible one", "judge")

    def identity(self) -> Any:
        return [self.code_version, resolve(self.model or self._judge.model), resolve_all(self._judge.revision)]

    def prompt_size(self, item: Item) -> int:
        return 2 * rough_tokens(item.answer)

    async def score(self, sample: Sample) -> Score:
        texts = normal(sample.answer.text), normal(sample.item.answer)
        if not texts[0]:
            return Score(0, "The answer is empty.")
        model = resolve(self.model or self._judge.model)
        return await sample.judge(self._judge_name).similarity(texts, model, sample.usage)
