# M3Eval's 2,403 questions, with the authors' frame policy and parser. See docs/m3eval.md.
# Copy this file, name your systems, then run `memrig lock` once and `memrig run`.
seed: 0

systems:
  model: {backend: vllm, model: Qwen/Qwen3-VL-8B-Instruct}

benchmarks:
  m3eval:
    systems: [model]
    dataset: m3eval
    tasks: [divided_attention, interference, interleaved, n_back]
    protocols: [reference] # add `controlled` for rotations, no-video runs and balanced N-back
    frames: 96 # the paper gave Gemini `fps: 0.5` instead
    frame_policy: official
    parser: strict
    max_tokens: 8192
    n_back:
      sequences: 32
      clip_counts: [2, 3, 4, 5, 6, 8, 10, 12]
      lags: [1, 2, 3, 4]
      frames_per_clip: 8
      max_tokens: 256
