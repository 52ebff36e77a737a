//go:build !noasm

#include "textflag.h"

// Twelve independent sums keep two FMA units with a latency of four busy.
#define EACH(op, x, a, b, c, d, e, f, g, h, i, j, k, l) \
	op(x, a); op(x, b); op(x, c); op(x, d); op(x, e); op(x, f); \
	op(x, g); op(x, h); op(x, i); op(x, j); op(x, k); op(x, l)
#define YS(op, x) EACH(op, x, Y0, Y1, Y2, Y3, Y4, Y5, Y6, Y7, Y8, Y9, Y10, Y11)
#define ZS(op, x) EACH(op, x, Z0, Z1, Z2, Z3, Z4, Z5, Z6, Z7, Z8, Z9, Z10, Z11)
#define FMA(x, sum) VFMADD231PS x, x, sum

// The body runs n times, with every vector register zero at the start.
#define REPEAT(body) \
	MOVQ n+0(FP), CX; \
	VZEROALL; \
again: \
	body; \
	DECQ CX; \
	JNE  again; \
	VZEROUPPER; \
	RET

// Each reads 256 bytes at AX.
#define READ256 \
	VMOVUPS 0(AX), Y0; VMOVUPS 32(AX), Y1; VMOVUPS 64(AX), Y2; VMOVUPS 96(AX), Y3; \
	VMOVUPS 128(AX), Y4; VMOVUPS 160(AX), Y5; VMOVUPS 192(AX), Y6; VMOVUPS 224(AX), Y7; \
	ADDQ $256, AX
#define READ512 \
	VMOVUPS 0(AX), Z0; VMOVUPS 64(AX), Z1; VMOVUPS 128(AX), Z2; VMOVUPS 192(AX), Z3; \
	ADDQ $256, AX

TEXT ·multiplyAVX2(SB), NOSPLIT, $0-8
	REPEAT(YS(FMA, Y12))

TEXT ·multiplyAVX512(SB), NOSPLIT, $0-8
	REPEAT(ZS(FMA, Z12))

TEXT ·readAVX2(SB), NOSPLIT, $0-16
	MOVQ from+8(FP), AX
	REPEAT(READ256)

TEXT ·readAVX512(SB), NOSPLIT, $0-16
	MOVQ from+8(FP), AX
	REPEAT(READ512)
