# M3Eval's 2,403 questions, with the authors' frame policy and parser. See docs/m3eval.md.
# The corrections and the N-back sequences lie with the authors' code. Beside this file, run:
#   git clone https://github.com/PKU-VaLuE-Lab/m3eval m3eval-code
#   git -C m3eval-code checkout 567b295deb4857bade62eb833b0d0a3fd910504d
seed: 0

systems:
  model: {backend: vllm, model: Qwen/Qwen3-VL-8B-Instruct}

benchmarks:
  m3eval:
    systems: [model]
    dataset: m3eval
    corrections: m3eval-code/scripts/open_source/config/non_nback.json
    n_back_sequences: m3eval-code/n-back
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
