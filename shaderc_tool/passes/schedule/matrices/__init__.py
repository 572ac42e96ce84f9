"""Has a group's subgroups compute a block of a product with cooperative matrices.

| File | Job |
|---|---|
| `precisions` | Makes `mediump` floats `highp` first |
| `factors` | Sees a contraction as one product of two matrices of halves |
| `addresses` | Simplifies indices, to tell which halves lie side by side |
| `halves` | Loads up to eight halves at a time from a buffer |
| `shares` | What an invocation loads for each batch of rounds |
| `strips` | The code that loads a share, and packs it for shared memory |
| `layout` | The sizes of a block, and its places in shared memory |
| `feed` | Deals the shares of a batch among the invocations |
| `batches` | The loop that stages and multiplies |
| `results` | Hands each cell's sums to the rest of the kernel |
| `multiply` | The pass |
"""
