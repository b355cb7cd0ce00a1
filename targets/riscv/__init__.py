"""RISC-V: RV32 and RV64 with I, M, A, F, D, C, Zicsr and Zifencei."""
