// PicoRV32 with its iterative multiplier and divider. Memory answers in the cycle of the request.
// The core has no trap handler, so the bus gives it a call to picorv32.S in place of each ecall.
#include "Vtop.h"
#include "Vtop___024root.h"
#include "../harness.h"

constexpr uint32_t ECALL = 0x00000073, CALL = 0x100003e7;  // jalr t2, 256(zero)

struct PicoRv32 {
  Vtop top;

  void step(bool reset) {
    top.resetn = !reset;
    if ((top.mem_ready = !reset && top.mem_valid)) {
      uint32_t word = access32(top.mem_addr, top.mem_wstrb, top.mem_wdata, top.mem_wstrb);
      top.mem_rdata = top.mem_instr && word == ECALL ? CALL : word;
    }
    top.clk = 0, top.eval();
    uint32_t pc = top.rootp->picorv32__DOT__next_pc;
    if (!reset && top.trap) die("trap, near", pc);
    if (!reset && top.rootp->picorv32__DOT__launch_next_insn) retire(pc, read_memory<uint32_t>(pc));
    top.clk = 1, top.eval();
  }
};

int main(int argc, char **argv) { return simulate<PicoRv32, Elf32_Ehdr, Elf32_Phdr>(argc, argv); }
