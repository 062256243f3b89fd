# The working-memory paper's experiments, at its trial counts.
# Describe your own model under `systems`, and run `memrig check` to see the request count.
seed: 0

systems:
  model:
    backend: openai
    base_url: https://api.openai.com/v1
    model: gpt-4o-2024-08-06
    api_key_env: OPENAI_API_KEY

benchmarks:
  working_memory:
    systems: [model]
    protocols: [reference] # add `controlled` for the scores that a memoryless rule can't earn
    max_tokens: 4096
    number_guessing:
      trials: 200
      attempts: 5
      ranges: [10] # for GPT-4o the paper also gives 2, 3, 5, 7, 9, 20, 30 and 40
      method: sampled # as in the paper; `auto` needs one request a number, given logprobs
    yes_no:
      trials: 200
      attempts: 5
      questions: 250
      variants: [hidden, hint, first, all, hint_all]
      knowledge_check: true
    math_magic:
      trials: 150
      attempts: 10
      prompts: [direct, chain_of_thought]
