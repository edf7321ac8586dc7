"""What a researcher does today: each hysteresis model in Numba, fitted from many starts.

The models are written here a second time, branch by branch, so they also check plantloop's own.
"""

import math

import numba
import numpy as np
from scipy.optimize import least_squares, nnls
from scipy.stats import qmc

from plantloop.control.hysteresis import BWBN, LuQu, Steel02


@numba.njit(error_model="numpy")
def steel02(path, p):
    uy, fy, b, R0, c1, c2, a_minus, a_plus = p
    k, out = fy / uy, np.zeros(len(path))
    u_last = f = ur = fr = u0 = d = 0.0
    most, least, R = uy, uy, R0
    for i, u in enumerate(path):
        if u != u_last:
            new = 1.0 if u > u_last else -1.0
            if d == 0:
                u0 = new * uy
            elif new != d:
                ur, fr = u_last, f
                most, least = (most, max(least, -ur)) if new > 0 else (max(most, ur), least)
                shift = 1 + (a_plus if new > 0 else a_minus) * ((most + least) / (2 * uy)) ** 0.8
                u0 = (new * shift * fy * (1 - b) - fr + k * ur) / (k * (1 - b))
                xi = abs((most if new > 0 else -least) - u0) / uy
                R = R0 * (1 - c1 * xi / (c2 + xi))
            e = abs((u - ur) / (u0 - ur))
            f = fr + k * (u - ur) * (b + (1 - b) / (1 + e**R) ** (1 / R))
            u_last, d = u, new
        out[i] = f
    return out


@numba.njit(error_model="numpy")
def _backbone(x, F, k, eta, soft, alpha):
    peak = F / k * (1 + (alpha - 1) / eta)
    return max(0.0, min(F + eta * k * (x - F / k), alpha * F + soft * k * (x - peak)))


@numba.njit(error_model="numpy")
def lu_qu(path, p):
    uy, fy, eta, C, gamma, soft, alpha, beta, alpha_k, omega = p
    k, out, Y = fy / uy, np.zeros(len(path)), np.array([fy, beta * fy])
    m, D, U, V = Y / k, np.zeros(2), np.zeros(2), np.zeros(2)
    K = k * np.maximum((m / uy) ** -alpha_k, 0.1)
    u_last = f = H = h = last = 0.0
    for i, u in enumerate(path):
        if u != u_last:
            d, s, o = (1.0, 0, 1) if u > u_last else (-1.0, 1, 0)
            if last == -d:
                if d * f < 0:
                    U[s], V[s] = u_last, f
                H, h = H + h * (U[s] / (C * uy)) ** 2, 0.0
                m[o] = max(m[o], -d * u_last)
                K[o] = k * max((m[o] / uy) ** -alpha_k, 0.1)
            x, length = d * u, abs(u - u_last)
            g = d * f + (k if d * f >= 0 else K[o]) * length
            if d * f < 0 < g:
                g *= k / K[o]
            F = (1 - D[s]) * Y[s]
            limit = _backbone(x, F, k, eta, soft, alpha) if x > F / k else math.inf
            T = _backbone(m[s], F, k, eta, soft, alpha)
            x0, xs = d * U[s] + (0.02 * T - d * V[s]) / K[s], m[s] - (1 - gamma) * T / k
            if x0 <= m[s] - T / k:
                xc = omega * xs
                Q = 0.02 * T + (gamma - 0.02) * T * (min(x, xc) - x0) / (xs - x0)
                if x >= xc:
                    Q += (T - Q) * (x - xc) / (m[s] - xc)
                limit = min(limit, max(Q, 0.0) if T > 0 else 0.0)
            if g > limit:
                g, h = limit, h + limit * length
                D[o] = min(H / (3 * C * uy * Y[o]), 0.7)
            f, u_last, last = d * g, u, d
        out[i] = f
    return out


@numba.njit(error_model="numpy")
def _slope(z, E, d, p):
    _, _, _, beta, n, delta_nu, delta_eta, zeta_s, growth, q, psi, delta_psi, link = p
    E = max(E, 0.0)
    nu, depth = 1 + delta_nu * E, zeta_s * (1 - math.exp(-growth * E))
    width = (psi + delta_psi * E) * (link + depth)
    P = 1 - depth * math.exp(-(((d * z - q * nu ** (-1 / n)) / width) ** 2))
    return P * (1 - nu * abs(z) ** n * (beta * np.sign(d * z) + 1 - beta)) / (1 + delta_eta * E)


@numba.njit(error_model="numpy")
def bwbn(path, p):
    uy, fy, alpha = p[:3]
    out, u_last, z, E = np.zeros(len(path)), 0.0, 0.0, 0.0
    for i, u in enumerate(path):
        parts, d = math.ceil(abs(u - u_last) / (0.1 * uy)), np.sign(u - u_last)
        for _ in range(parts):
            dx = (u - u_last) / uy / parts
            half = z + dx / 2 * _slope(z, E, d, p)
            z += dx * _slope(half, E + dx / 2 * (1 - alpha) * z, d, p)
            E += dx * (1 - alpha) * half
        out[i], u_last = fy * (alpha * u / uy + (1 - alpha) * z), u
    return out


MODELS = {Steel02(): steel02, LuQu(): lu_qu, BWBN(): bwbn}


def direct_fit(model, u, f):
    """Score 256 Sobol points, run least squares from the best 8, and return the best force."""
    low, high, log = np.array([(p.low, p.high, p.log) for p in model.parameters]).T
    low[0] = 0.02  # the usual range of uy; plantloop's is wider, which would slow this search
    ratio = np.divide(high, low, out=np.ones(len(low)), where=log > 0)

    def misfit(places):
        values = np.where(log, low * ratio**places, low + (high - low) * places)
        return np.fmax(np.fmin(MODELS[model](u, values), 100), -100) - f

    points = qmc.Sobol(len(low), seed=0).random(256)
    starts = sorted(points, key=lambda places: np.linalg.norm(misfit(places)))[:8]
    runs = [least_squares(misfit, x, bounds=(0, 1), max_nfev=40, diff_step=1e-3) for x in starts]
    return f + min(runs, key=lambda run: run.cost).fun


def direct_errors(displacement, force):
    """Return the error of each model's fit, and of their best mix."""
    u, f = displacement / np.abs(displacement).max(), force / np.abs(force).max()
    curves = np.array([direct_fit(model, u, f) for model in MODELS])
    mixed = nnls(curves.T, f)[0] @ curves
    return [float(np.sqrt(np.mean((curve - f) ** 2))) for curve in (*curves, mixed)]
