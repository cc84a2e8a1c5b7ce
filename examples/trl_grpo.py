"""TRL's GRPO on `TextEnv`. A group of replies answers one prompt, and `heuristic` finishes each one's hand.

pip install ".[trl]"
python examples/trl_grpo.py --steps 3
bluke evaluate examples.trl_grpo:agent --players 2 --hand-sizes 2 --deals 2
"""

import random
from typing import Any

import torch
import tyro

from bluke_agents import TextAgent, TextEnv, make_agent
from bluke_env import action_name

try:
    from datasets import Dataset
    from transformers import AutoModelForCausalLM, AutoTokenizer
    from trl import GRPOConfig, GRPOTrainer
except ModuleNotFoundError as error:
    raise SystemExit(f'{error.name} is not installed: run pip install ".[trl]"') from None

FOLDER = "runs/grpo"
TABLE: dict[str, Any] = {"num_players": 2, "hand_sizes": [5], "reward": "margin"}
# A small model seldom keeps to the form, so its reply is begun for it, and ends with that line.
REPLY_START, REPLY_TOKENS = "Move:", 5

HEURISTIC = make_agent("heuristic")


def chat(tokenizer: Any, prompt: str) -> str:
    messages = [{"role": "user", "content": prompt}]
    return tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True) + REPLY_START


def reply_of(completion: str) -> str:
    return REPLY_START + completion.partition("\n")[0]


def play(seed: int, turn: int | None = None, reply: str = "") -> tuple[list[str], float]:
    """The prompts and the return of a hand in which `heuristic` gives every reply but that of one turn."""
    env, prompts, total = TextEnv(**TABLE), list[str](), 0.0
    prompt, _ = env.reset(seed=seed)
    while not env.game.is_over:
        answer = reply if len(prompts) == turn else action_name(HEURISTIC.act(env.view()))
        prompts.append(prompt)
        prompt, reward, *_ = env.step(answer)
        total += reward
    return prompts, total


def position(tokenizer: Any, seed: int) -> dict[str, Any]:
    prompts, _ = play(seed)
    turn = random.Random(seed).randrange(len(prompts))
    return {"prompt": chat(tokenizer, prompts[turn]), "seed": seed, "turn": turn}


def margin(completions: list[str], seed: list[int], turn: list[int], **_: Any) -> list[float]:
    return [play(*each)[1] for each in zip(seed, turn, map(reply_of, completions), strict=True)]


def agent() -> TextAgent:
    """The saved model as an agent for `bluke evaluate`."""
    tokenizer = AutoTokenizer.from_pretrained(FOLDER, padding_side="left")
    model: Any = AutoModelForCausalLM.from_pretrained(FOLDER)

    def ask(prompts: list[str]) -> list[str]:
        texts = [chat(tokenizer, each) for each in prompts]
        inputs = tokenizer(texts, add_special_tokens=False, padding=True, return_tensors="pt")
        tokens = model.generate(**inputs, max_new_tokens=REPLY_TOKENS, do_sample=False)
        written = tokenizer.batch_decode(tokens[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True)
        return [reply_of(each) for each in written]

    return TextAgent(ask, batched=True, name=FOLDER)


def main(model: str = "HuggingFaceTB/SmolLM2-135M-Instruct", steps: int = 3, group: int = 4) -> None:
    """Each step learns from `group` replies to one prompt."""
    tokenizer, has_gpu = AutoTokenizer.from_pretrained(model), torch.cuda.is_available()
    config = GRPOConfig(
        FOLDER,
        max_steps=steps,
        num_generations=group,
        per_device_train_batch_size=group,
        max_completion_length=REPLY_TOKENS,
        learning_rate=1e-5,
        model_init_kwargs={"dtype": torch.float32},
        use_cpu=not has_gpu,
        bf16=has_gpu,
        logging_steps=1,
        save_strategy="no",
        report_to="none",
    )
    positions = Dataset.from_list([position(tokenizer, seed) for seed in range(steps)])
    trainer = GRPOTrainer(model, margin, config, positions, processing_class=tokenizer)
    trainer.train()
    trainer.save_model()


if __name__ == "__main__":
    tyro.cli(main)
