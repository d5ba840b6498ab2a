"""What callers send and get, with the limits on it. The OpenAPI description comes from here."""

from typing import Annotated, Self, TypeAlias

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    GetPydanticSchema,
    field_validator,
    model_validator,
)
from pydantic_core import core_schema

from kinlearn.decider.settings import MAX_ATTRIBUTES, MAX_CONTEXT
from kinlearn.inputs import MAX_MAGNITUDE

MAX_BODY_BYTES = 4 * 2**20
MAX_NAME_LENGTH = 256
MAX_TEXT_LENGTH = 1000
MAX_ACTIONS = 10_000
MAX_TOP = 100
MAX_RECORDS = 10_000

# A name must fit in a URL's path and in PostgreSQL's text, and control characters do neither.
PRINTABLE = r"^[^\x00-\x1f\x7f]*$"
_NAME_RULE = f"text of 1 to {MAX_NAME_LENGTH} characters, with no control characters"

_TEXT_NAME = core_schema.str_schema(
    min_length=1, max_length=MAX_NAME_LENGTH, pattern=PRINTABLE, strict=True
)
_INTEGER = core_schema.int_schema(ge=-(2**63), lt=2**64, strict=True)
_NUMBER = core_schema.float_schema(
    ge=-MAX_MAGNITUDE, le=MAX_MAGNITUDE, allow_inf_nan=False, strict=True
)


def _one_of(rule: str, *choices: core_schema.CoreSchema) -> GetPydanticSchema:
    """A union whose error is one sentence, where pydantic would give one for each choice."""
    schema = core_schema.union_schema(
        list(choices),
        mode="left_to_right",
        custom_error_type="value",
        custom_error_message=f"Input should be {rule}",
    )
    return GetPydanticSchema(lambda *_: schema)


Name: TypeAlias = Annotated[
    str | int, _one_of(f"an integer, or {_NAME_RULE}", _TEXT_NAME, _INTEGER)
]
TextName: TypeAlias = Annotated[
    str, Field(min_length=1, max_length=MAX_NAME_LENGTH, pattern=PRINTABLE)
]
Value: TypeAlias = Annotated[
    str | float | None,
    _one_of(
        f"text of at most {MAX_TEXT_LENGTH:,} characters, a number of at most "
        f"{MAX_MAGNITUDE:g} in size, true, false or null",
        core_schema.str_schema(max_length=MAX_TEXT_LENGTH, strict=True),
        core_schema.bool_schema(strict=True),
        _INTEGER,
        _NUMBER,
        core_schema.none_schema(),
    ),
]
Context: TypeAlias = Annotated[dict[TextName, Value], Field(max_length=MAX_CONTEXT)]


class _Request(BaseModel):
    # A misspelt field is refused, since passing over it would silently change the meaning.
    model_config = ConfigDict(extra="forbid", strict=True)


class Question(_Request):
    """A task, the actions that are on offer to it, and the situation."""

    task: Name = Field(examples=["oslo"])
    actions: list[Name] = Field(
        min_length=1,
        max_length=MAX_ACTIONS,
        fail_fast=True,
        examples=[["tea", "soup"]],
        json_schema_extra={"uniqueItems": True},
    )
    context: Context | None = Field(default=None, examples=[{"weather": "rain"}])

    @field_validator("actions")
    @classmethod
    def _are_distinct(cls, actions: list[Name]) -> list[Name]:
        if len(set(map(str, actions))) < len(actions):
            raise ValueError("an action is listed twice")
        return actions

    @field_validator("context")
    @classmethod
    def _has_no_reserved_name(cls, context: Context | None) -> Context | None:
        if context and not context.keys().isdisjoint(("task", "action", "reward")):
            raise ValueError("its names may not be task, action or reward")
        return context


class DecisionRequest(Question):
    top: int | None = Field(
        default=None, ge=1, le=MAX_TOP, description="Ask for a slate of this many."
    )
    id: Name | None = Field(
        default=None, description="The caller's own id, which makes a retry safe."
    )


class RewardRequest(_Request):
    reward: float = Field(ge=-MAX_MAGNITUDE, le=MAX_MAGNITUDE, allow_inf_nan=False, examples=[1])
    slot: int | None = Field(
        default=None, ge=0, lt=MAX_TOP, description="The place in a slate, from 0."
    )


class _Record(BaseModel):
    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[TextName, Value] = Field(init=False)

    @model_validator(mode="after")
    def _has_few_attributes(self) -> Self:
        if len(self.__pydantic_extra__) > MAX_ATTRIBUTES:
            raise ValueError(f"a record may have at most {MAX_ATTRIBUTES} attributes")
        return self


class TaskRecord(_Record):
    """A task and its attributes. Attributes that are left out keep their values."""

    task: Name


class ActionRecord(_Record):
    """An action and its attributes. Attributes that are left out keep their values."""

    action: Name


class Answer(BaseModel):
    id: Name
    action: Name
    propensity: float = Field(description="The chance that this action had, control included.")
    control: bool = Field(description="Whether the caller's own first choice was played.")
    ranking: list[Name] = Field(
        default=[], description="With `top`: the slate, from its first slot."
    )
    propensities: list[float] = Field(
        default=[], description="With `top`: each given the slots above."
    )


class Receipt(BaseModel):
    id: str
    slot: int
    reward: float
    closed: bool = Field(description="Whether the value is final.")


class Estimate(BaseModel):
    """A value with its 95% interval."""

    value: float
    low: float
    high: float


class Prediction(BaseModel):
    action: Name
    reward: float
    low: float
    high: float


class Predictions(BaseModel):
    predictions: list[Prediction] = Field(description="In the order of `actions`.")
    model_version: int


class Described(BaseModel):
    described: int


class Retired(BaseModel):
    retired: str


class Erased(BaseModel):
    erased: str
    decisions: int = Field(description="How many of its decisions were deleted.")


class Status(BaseModel):
    """Counts since the store was made. decisions = pending + learned + expired + erased."""

    decisions: int
    pending: int
    learned: int
    expired: int = Field(description="Closed with no reward, and so not learned.")
    erased: int = Field(description="Erased with their task while they were pending.")
    late: int = Field(description="Decisions for which a reward came after the window.")
    mean_reward: float | None = Field(description="Of the learned decisions that the model made.")
    control_decisions: int = Field(description="The learned decisions that the control made.")
    control_mean_reward: float | None
    gain: Estimate | None = Field(description="Reward a decision: the model's less the control's.")
    model_version: int = Field(description="The number of changes that the model has taken.")
    model_rows: int = Field(description="The rewards that this process's model holds.")
    learner: bool = Field(description="Whether this process does the learning.")


class Health(BaseModel):
    healthy: bool


class Problem(BaseModel):
    detail: str
