// Decompiles the functions at the given addresses for FuzzPilot.
// Arguments: the result file, the seconds to spend, then entries in hex as the ELF file gives them.
// @category FuzzPilot

import ghidra.app.decompiler.DecompInterface;
import ghidra.app.decompiler.DecompileOptions;
import ghidra.app.decompiler.DecompileResults;
import ghidra.app.script.GhidraScript;
import ghidra.app.util.opinion.ElfLoader;
import ghidra.program.model.address.Address;
import ghidra.program.model.listing.Function;
import ghidra.program.model.pcode.HighFunction;
import ghidra.program.model.pcode.PcodeOp;
import ghidra.program.model.pcode.Varnode;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;

public class FuzzPilotFrontier extends GhidraScript {
    private static final int MAX_CODE_CHARS = 32768;
    private static final int MAX_CONSTANTS = 64;
    private static final int MAX_FUNCTION_SECONDS = 30;

    @Override
    protected void run() throws Exception {
        String[] arguments = getScriptArgs();
        long deadline = System.currentTimeMillis() + 1000 * Long.parseLong(arguments[1]);
        List<String> entries = new ArrayList<>();
        DecompInterface decompiler = new DecompInterface();
        try {
            decompiler.setOptions(new DecompileOptions());
            if (!decompiler.openProgram(currentProgram)) {
                throw new IllegalStateException("no decompiler: " + decompiler.getLastMessage());
            }
            for (int i = 2; i < arguments.length && System.currentTimeMillis() < deadline; i++) {
                Function function = functionAt(Long.parseUnsignedLong(arguments[i], 16));
                if (function == null) {
                    continue;
                }
                long left = (deadline - System.currentTimeMillis()) / 1000;
                // To the decompiler, 0 seconds would mean no limit.
                int seconds = (int) Math.max(1, Math.min(left, MAX_FUNCTION_SECONDS));
                DecompileResults results = decompiler.decompileFunction(function, seconds, monitor);
                if (results.decompileCompleted() && results.getDecompiledFunction() != null) {
                    entries.add(entry(arguments[i], results));
                }
            }
        } finally {
            decompiler.dispose();
        }
        String json = "{" + String.join(",\n", entries) + "}\n";
        Files.write(Paths.get(arguments[0]), json.getBytes(StandardCharsets.US_ASCII));
    }

    /** Ghidra moves a position-independent file away from the base that it was linked for. */
    private Function functionAt(long linked) {
        Address base = currentProgram.getImageBase();
        Long linkedBase = ElfLoader.getElfOriginalImageBase(currentProgram);
        long shift = linkedBase == null ? 0 : base.getOffset() - linkedBase;
        Address entry = base.getNewAddress(linked + shift);
        Function function = getFunctionAt(entry);
        if (function != null) {
            return function;
        }
        // Analysis may have run out of time before it came here.
        disassemble(entry);
        return createFunction(entry, null);
    }

    /** Text travels as hex, so that nothing in the target needs escaping. */
    private String entry(String address, DecompileResults results) {
        String code = results.getDecompiledFunction().getC();
        code = code.substring(0, Math.min(code.length(), MAX_CODE_CHARS));
        return "\"" + address + "\":{\"code\":" + quotedHex(code.getBytes(StandardCharsets.UTF_8))
            + ",\"constants\":[" + String.join(",", constants(results.getHighFunction())) + "]}";
    }

    /** The values that are tested for equality, except those that one byte could hit. */
    private Set<String> constants(HighFunction function) {
        Set<String> constants = new LinkedHashSet<>();
        Iterator<? extends PcodeOp> operations = function.getPcodeOps();
        while (operations.hasNext() && constants.size() < MAX_CONSTANTS) {
            PcodeOp operation = operations.next();
            int opcode = operation.getOpcode();
            if (opcode != PcodeOp.INT_EQUAL && opcode != PcodeOp.INT_NOTEQUAL) {
                continue;
            }
            for (Varnode input : operation.getInputs()) {
                if (input.isConstant() && input.getSize() <= Long.BYTES) {
                    int unusedBits = Long.SIZE - Byte.SIZE * input.getSize();
                    long signed = input.getOffset() << unusedBits >> unusedBits;
                    if (signed < -256 || signed > 255) {
                        constants.add(quotedHex(inMemoryOrder(signed, input.getSize())));
                    }
                }
            }
        }
        return constants;
    }

    private byte[] inMemoryOrder(long value, int size) {
        boolean isBigEndian = currentProgram.getLanguage().isBigEndian();
        byte[] bytes = new byte[size];
        for (int i = 0; i < size; i++) {
            bytes[isBigEndian ? size - 1 - i : i] = (byte) (value >> Byte.SIZE * i);
        }
        return bytes;
    }

    private static String quotedHex(byte[] bytes) {
        StringBuilder text = new StringBuilder("\"");
        for (byte value : bytes) {
            text.append(Character.forDigit(value >> 4 & 15, 16));
            text.append(Character.forDigit(value & 15, 16));
        }
        return text.append('"').toString();
    }
}
