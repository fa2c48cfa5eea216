//! The `#[compiled_once]` attribute, which `slate-core` puts on the entry point of each routine.

use proc_macro::TokenStream;
use quote::quote;
use syn::{FnArg, ItemFn, Pat, Signature, parse_macro_input};

/// Compiles a function of `slate-core` for every element type in that crate, and nowhere else.
///
/// Rust compiles a generic function, and all generic code that it calls, in each crate that uses it. For a routine
/// such as `heev`, that would repeat most of the engine in the drop-in, the C library, the tester and every program of
/// a user's. This attribute moves the function's body into a static table with one entry for each element type. The
/// function that remains only finds its entry and calls it.
///
/// The function must have one type parameter, `T: Scalar` or `T: Double`, and may have lifetimes. A public function
/// with other type parameters, such as a view's structure, passes its operands on to a function with this attribute.
#[proc_macro_attribute]
pub fn compiled_once(_: TokenStream, item: TokenStream) -> TokenStream {
    let ItemFn { attrs, vis, sig, block, .. } = parse_macro_input!(item as ItemFn);
    let type_parameters = Vec::from_iter(sig.generics.type_params());
    let [parameter] = type_parameters[..] else { panic!("the function must have exactly one type parameter") };
    let bounds = &parameter.bounds;
    let mut elements = vec![quote!(f64), quote!(::num_complex::Complex<f64>)];
    if quote!(#bounds).to_string() != "Double" {
        elements.extend([quote!(f32), quote!(::num_complex::Complex<f32>)]);
    }

    let arguments = Vec::from_iter(sig.inputs.iter().map(|input| match input {
        FnArg::Typed(argument) => argument,
        FnArg::Receiver(_) => panic!("the function must not be a method"),
    }));
    let types = Vec::from_iter(arguments.iter().map(|argument| &argument.ty));
    let names = Vec::from_iter(arguments.iter().map(|argument| match &*argument.pat {
        Pat::Ident(name) => &name.ident,
        _ => panic!("each argument must be a plain name"),
    }));
    let Signature { ident, generics, inputs, output, .. } = &sig;
    let lifetimes = generics.lifetimes();
    let element = &parameter.ident;

    quote! {
        #(#attrs)*
        #vis fn #ident #generics(#(#names: #types),*) #output {
            fn body #generics(#inputs) #output #block

            #[allow(clippy::type_complexity)]
            struct Entry<#parameter>(for<#(#lifetimes),*> fn(#(#types),*) #output);

            static ENTRIES: &[&(dyn ::std::any::Any + Sync)] = &[#(&Entry::<#elements>(body::<#elements>)),*];
            crate::scalar::entry_of_type::<Entry<#element>>(ENTRIES).0(#(#names),*)
        }
    }
    .into()
}
