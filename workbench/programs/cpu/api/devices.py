"""The device, its errors, and what a program registers before main()."""

from __future__ import annotations

from workbench.errors import DeviceError
from workbench.programs.cpu.api.allocations import release
from workbench.programs.cpu.errors import ApiError, Code
from workbench.programs.cpu.kernels import ProgramKernel
from workbench.programs.cpu.session import Session, api

# By cudaLimit: the stack, printf's buffer, the heap, and L2's granularity and persisting size.
_DEFAULT_LIMITS = {0: 1024, 1: 1 << 20, 2: 8 << 20, 5: 64, 6: 0}


@api("start")
def start(session: Session, is_mapped: int) -> bool:
    """Tell whether the program should start again.

    With no limit on its stack, Linux may load its libraries at device memory's addresses. It has a
    limit by now, so the second time they are elsewhere.
    """
    session.starts += 1
    if not is_mapped and session.starts > 1:
        raise DeviceError("The program could not map its device memory. Lift `ulimit -v`.")
    return not is_mapped


@api("kernel")
def register_kernel(session: Session, file: int, stub: int, symbol: int, length: int) -> None:
    name = session.host.read(symbol, length).decode()
    session.kernels.by_stub[stub] = ProgramKernel(file, name)


@api("variable")
def register_variable(
    session: Session, file: int, shadow: int, symbol: int, length: int, size: int, is_managed: int
) -> None:
    session.kernels.add_symbol(file, shadow, session.host.read(symbol, length).decode(), size)
    if is_managed:
        variable = session.kernels.variable(shadow)
        variable.mirror = shadow
        session.mirrored.append(variable)
        session.host.copy(shadow, variable.address, size)


@api("hint")
def hint(session: Session) -> None:
    return None


@api("cudaPeekAtLastError")
def peek_at_last_error(session: Session) -> int:
    for failed in session.unchecked.pop(session.thread, ()):
        session.mistakes.warn(failed.backtrace, failed.what)
    return session.last_errors.get(session.thread, 0)


@api("cudaGetLastError")
def get_last_error(session: Session) -> int:
    error = peek_at_last_error(session)
    session.last_errors[session.thread] = 0
    return error


@api("cudaSetDevice")
def require_device(session: Session, device: int) -> None:
    if device:
        raise ApiError(Code.InvalidDevice, "there is one device, and its number is 0.")


@api("cudaGetDeviceCount")
def get_count(session: Session, result: int) -> None:
    session.give("i", result, 1)


@api("cudaGetDevice")
def get_device(session: Session, result: int) -> None:
    session.give("i", result, 0)


@api("cudaGetDeviceProperties")
def get_properties(session: Session, properties: int, device: int, memory: int) -> None:
    """The header has all but the memory's size."""
    require_device(session, device)
    session.give("Q", memory if properties else 0, session.memory.capacity)


@api("cudaDeviceGetAttribute")
def get_attribute(session: Session, result: int, value: int, device: int) -> None:
    require_device(session, device)
    if value >> 31:
        raise ApiError(Code.InvalidValue, "the CPU device does not know that attribute.")
    session.give("i", result, value)


@api("cudaDeviceCanAccessPeer")
def can_access_peer(session: Session, result: int, device: int, peer: int) -> None:
    require_device(session, device or peer)
    session.give("i", result, 0)


@api("cudaDeviceSetLimit")
def set_limit(session: Session, limit: int, value: int) -> None:
    session.limits[limit] = value


@api("cudaDeviceGetLimit")
def get_limit(session: Session, result: int, limit: int) -> None:
    session.give("Q", result, (_DEFAULT_LIMITS | session.limits).get(limit, 0))


@api("cudaDeviceSynchronize")
def synchronize(session: Session) -> None:
    session.forbid_in(session.captures)
    session.synchronize()


@api("cudaDeviceReset")
def reset(session: Session) -> None:
    session.release_pages()
    session.print_kernels_output()
    for each in session.memory.allocations:
        if not each.freed and each.kind != "variable":
            release(session, each)
            each.was_reset = True
    session.forget_handles()
    session.captures.clear()
